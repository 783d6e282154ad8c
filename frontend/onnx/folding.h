#pragma once

#include "frontend/onnx/node.h"

namespace dx {

/// The node's outputs, if they are known at compile time: from constants, or from shapes.
std::optional<std::vector<Tensor>> fold(const OnnxModel &model, const onnx::NodeProto &node,
                                        llvm::ArrayRef<Imported> inputs);

} // namespace dx
