#pragma once

#include "support/tensor.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace dx::qdq {

onnx::AttributeProto integer(const char *name, int64_t value);
onnx::AttributeProto integers(const char *name, DimsRef values);
onnx::AttributeProto real(const char *name, float value);
onnx::AttributeProto text(const char *name, const char *value);

/// Adds nodes and constants to an ONNX model, and gives the names of their tensors. Those are
/// unique, and start with the current stem, as in "conv1/weights". A node has its result's name.
class Writer {
public:
  explicit Writer(int opset);

  int opset() const { return static_cast<int>(model_.opset_import(0).version()); }
  onnx::ModelProto &model() { return model_; }
  void setStem(llvm::StringRef stem) { stem_ = stem; }

  std::string constant(const Tensor &tensor, llvm::StringRef role = "constant");
  std::string scalar(float value) { return constant(Tensor::filled(DType::F32, {}, value)); }
  std::string list(DimsRef values);
  std::string node(llvm::StringRef op, llvm::ArrayRef<std::string> inputs,
                   llvm::ArrayRef<onnx::AttributeProto> attributes = {});
  std::string cast(const std::string &input, int type);

  /// Keeps a name for a tensor that the caller gives.
  void reserve(llvm::StringRef name) { taken_.insert(name); }
  /// Has a result of `node` called by the stem alone in the end, if that name is free.
  void nameAfterStem(const std::string &tensor);
  /// Has a tensor go by a reserved name in the end.
  void define(const std::string &name, const std::string &tensor);

  /// The model, without what its outputs do not need.
  onnx::ModelProto finish() &&;

private:
  std::string freshName(llvm::StringRef role);
  void applyNames();
  void removeUnused();

  onnx::ModelProto model_;
  std::string stem_;
  llvm::StringSet<> taken_;
  /// The results of `node` that `define` has not named.
  llvm::StringSet<> renamable_;
  llvm::StringMap<std::string> finalNames_;
};

} // namespace dx::qdq
