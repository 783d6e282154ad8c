// Nodes that a user's kernel computes.
#pragma once

#include "frontend/onnx/importer.h"
#include "frontend/onnx/node.h"

namespace dx {

/// Such as "Softmax" or "com.example.Attention".
std::string qualifiedOp(const onnx::NodeProto &node);

/// Builds its npu.kernel.
Imported convertKernel(mlir::OpBuilder &builder, mlir::Location location,
                       const onnx::NodeProto &node, int opset, llvm::ArrayRef<Imported> inputs,
                       const KernelSignature &signature);

} // namespace dx
