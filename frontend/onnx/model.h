#pragma once

#include "runtime/onnx_session.h"
#include "support/files.h"
#include "support/tensor.h"

#include <onnx/onnx_pb.h>

namespace dx {

/// An ONNX model, with its functions inlined.
struct OnnxModel {
  onnx::ModelProto proto;
  /// Where its external data lies.
  Path folder;
  /// Of the file that it was read from.
  std::string hash;
  /// Those with its external data, from its folder.
  std::vector<Path> dataFiles;

  /// Throws an Error that tells an empty file, a Git LFS pointer and a cut model apart.
  /// The functions of the `kept` ops, such as "com.example.Attention", are not inlined.
  static OnnxModel read(const Path &path, llvm::ArrayRef<std::string> kept = {});

  /// The version of a domain's ops, or 0 if the model does not import it.
  int opset(const std::string &domain = "") const;
  Tensor tensorOf(const onnx::TensorProto &tensor) const;

  /// The model as ONNX Runtime takes it.
  std::string serialize() &&;
  /// Hands the model to ONNX Runtime.
  OnnxSession session() &&;
};

inline bool isStandardDomain(const std::string &domain) {
  return domain.empty() || domain == "ai.onnx";
}

} // namespace dx
