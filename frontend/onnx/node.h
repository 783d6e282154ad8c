#pragma once

#include "dialects/npu/builder.h"
#include "frontend/onnx/model.h"
#include "support/error.h"

#include <onnx/defs/schema.h>

#include <map>

namespace dx {

/// An ONNX tensor during import: known already, or computed at run time.
struct Imported {
  Tensor constant;
  mlir::Value value;

  Dims shape() const { return constant ? constant.shape() : Dims(npu::shapeOf(value)); }
};

/// An ONNX node, as its converter sees it. It builds `npu` ops that carry the node's name.
class Node : public npu::GraphBuilder {
public:
  Node(const npu::GraphBuilder &builder, const onnx::NodeProto &proto, const onnx::OpSchema &schema,
       std::vector<Imported> inputs)
      : GraphBuilder(builder), proto_(proto), schema_(schema), inputs_(std::move(inputs)) {}

  /// The opset in which the op last changed.
  int version() const { return schema_.since_version(); }
  size_t inputCount() const { return inputs_.size(); }
  int outputCount() const { return proto_.output_size(); }

  bool has(size_t input) const {
    return isKnown(input) || (input < inputs_.size() && inputs_[input].value);
  }
  bool isKnown(size_t input) const { return input < inputs_.size() && inputs_[input].constant; }
  Dims shape(size_t input = 0) const;
  size_t rank(size_t input = 0) const { return shape(input).size(); }
  /// An input as a float tensor of the module.
  mlir::Value input(size_t index = 0);
  /// An input that must be known at compile time.
  Tensor known(size_t input) const;
  /// Such an input with one element, or `fallback` if it is left out.
  float knownScalar(size_t input, float fallback) const;

  /// Attributes have the defaults of the op's specification.
  bool hasAttribute(const char *name) const { return find(name) != nullptr; }
  int64_t integer(const char *name, int64_t fallback = 0) const;
  float real(const char *name, float fallback = 0) const;
  std::string text(const char *name, const char *fallback = "") const;
  Dims integers(const char *name, DimsRef fallback = {}) const;
  /// A list that older opsets have as an attribute, and newer ones as an input.
  Dims integers(const char *name, size_t input, DimsRef fallback = {}) const;

  /// `axis` as an index below `rank`. It may count from the end.
  static size_t axisIn(int64_t axis, size_t rank);
  size_t axis(const char *name = "axis") const { return axisIn(integer(name), rank()); }

  /// Throws unless the node keeps to a limit of its converter. `cause` says how it does not.
  static void require(bool holds, const std::string &cause);

private:
  const onnx::AttributeProto *find(const char *name) const;

  const onnx::NodeProto &proto_;
  const onnx::OpSchema &schema_;
  std::vector<Imported> inputs_;
};

/// A node's outputs. Most nodes have one.
struct Results : llvm::SmallVector<mlir::Value, 1> {
  Results() = default;
  Results(mlir::Value value) { push_back(value); } // NOLINT(google-explicit-constructor)
};

/// By ONNX op type.
using Converters = std::map<std::string, std::function<Results(Node &)>>;

void addActivations(Converters &converters);
void addArithmetic(Converters &converters);
void addMovement(Converters &converters);
void addProducts(Converters &converters);
void addWindows(Converters &converters);

} // namespace dx
