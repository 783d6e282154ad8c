#pragma once

#include "dialects/npu/builder.h"
#include "frontend/onnx/model.h"
#include "support/error.h"

namespace onnx {
class OpSchema;
} // namespace onnx

namespace dx {

/// An ONNX tensor during import: known already, or computed at run time. On the NPU, integers and
/// booleans are float tensors whose encoding is fixed, and holds each of their values exactly.
struct Imported {
  Tensor constant;
  mlir::Value value;
  /// Its number in TensorProto.DataType.
  int type = onnx::TensorProto::FLOAT;

  explicit operator bool() const { return constant || value; }
  Dims shape() const { return constant ? constant.shape() : Dims(npu::shapeOf(value)); }
};

bool isReal(int type);
/// The encoding of a tensor of integers or booleans. Those of 64 bits are narrowed to 32.
npu::Encoding wholeEncodingOf(int type);

/// A node's outputs. Most nodes have one.
struct Results : llvm::SmallVector<mlir::Value, 1> {
  /// Their ONNX type, if the op's schema does not tell it from the inputs'.
  int type = 0;

  Results() = default;
  Results(mlir::Value value, int type = 0) : type(type) { push_back(value); } // NOLINT: implicit
  Results(std::initializer_list<mlir::Value> values) : SmallVector(values) {}
};

/// Says why the NPU cannot run a node, which the host may still do.
struct Unsupported : Error {
  explicit Unsupported(const std::string &reason) : Error(reason) {}
};

/// An ONNX node, as its converter sees it. It builds `npu` ops that carry the node's name.
class Node : public npu::GraphBuilder {
public:
  /// `opset` is the model's, for ONNX's own domain.
  Node(const npu::GraphBuilder &builder, const onnx::NodeProto &proto, int opset,
       std::vector<Imported> inputs);

  /// Converts the node. Throws Unsupported if the NPU cannot run it.
  std::vector<Imported> convert();
  /// The result of another ONNX op, with this node's attributes.
  mlir::Value as(const std::string &op, std::vector<Imported> inputs) const;

  /// The opset in which the op last changed.
  int version() const;
  size_t inputCount() const { return inputs_.size(); }
  int outputCount() const { return proto_.output_size(); }

  bool has(size_t input) const { return input < inputs_.size() && inputs_[input]; }
  bool isKnown(size_t input) const { return has(input) && inputs_[input].constant; }
  const Imported &imported(size_t input) const;
  Dims shape(size_t input = 0) const { return imported(input).shape(); }
  size_t rank(size_t input = 0) const { return shape(input).size(); }
  int type(size_t input = 0) const { return imported(input).type; }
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
  std::vector<std::string> texts(const char *name) const;
  Dims integers(const char *name, DimsRef fallback = {}) const;
  /// Lists that older opsets have as attributes, and newer ones as inputs.
  Dims integers(const char *name, size_t input, DimsRef fallback = {}) const;
  std::vector<float> reals(const char *name, size_t input) const;

  /// `axis` as an index below `rank`. It may count from the end.
  static size_t axisIn(int64_t axis, size_t rank);
  size_t axis(const char *name = "axis") const { return axisIn(integer(name), rank()); }
  /// Likewise a list of the first input's axes. With none, all of them.
  Dims axesIn(DimsRef axes) const;

  /// A constant with `entry(index)` at each index.
  mlir::Value tabulated(DimsRef shape, llvm::function_ref<double(DimsRef)> entry);

  /// Throws unless the node keeps to a limit of its converter. `reason` says how it does not.
  static void require(bool holds, const std::string &reason);

private:
  const onnx::AttributeProto *find(const char *name) const;
  int outputType(size_t output) const;

  const onnx::NodeProto &proto_;
  int opset_;
  /// Null outside ONNX's own domain.
  const onnx::OpSchema *schema_;
  std::vector<Imported> inputs_;
};

} // namespace dx
