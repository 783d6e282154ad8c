// Rough cycles before anything is scheduled. They rank promotions, and the driver times the result.
#pragma once

#include "dialects/npu/ops.h"
#include "targets/target.h"

#include "llvm/ADT/SetVector.h"

namespace dx {

/// Adds the ops whose commands write or read a value.
void addLayersAround(mlir::Value value, llvm::SetVector<mlir::Operation *> &layers);

/// Of such an op with its output stage, if the `wide` values have 16 bits.
double estimateCycles(mlir::Operation *layer, const Target &target,
                      const llvm::DenseSet<mlir::Value> &wide);

} // namespace dx
