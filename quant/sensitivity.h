#pragma once

#include "dialects/npu/ops.h"

#include "llvm/ADT/SetVector.h"

namespace dx {

/// The values whose noise counts: the outputs, and what host ops and decisions read, since no
/// gradient passes through those.
llvm::SetVector<mlir::Value> judgedValues(mlir::func::FuncOp function);

struct NoiseSource {
  /// A stored value, or a convolution for its weights.
  mlir::Value value;
  double share;
};

/// The largest first, in a function whose sensitivities are measured.
std::vector<NoiseSource> noiseSourcesOf(mlir::func::FuncOp function);

} // namespace dx
