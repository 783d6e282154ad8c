#pragma once

#include "dialects/npu/ops.h"

namespace dx {

struct NoiseSource {
  /// A stored value, or a convolution for its weights.
  mlir::Value value;
  double share;
};

bool hasSensitivities(mlir::func::FuncOp function);

/// The largest first, in a function whose sensitivities are measured.
std::vector<NoiseSource> noiseSourcesOf(mlir::func::FuncOp function);

} // namespace dx
