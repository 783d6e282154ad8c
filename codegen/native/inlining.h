#pragma once

#include "dialects/atom/ops.h"

namespace dx {

/// Copies a kernel's commands to the builder's place. `ports` are dense views of DRAM, for its
/// inputs and then its result. Its MACs are counted only for the first frame.
void inlineKernel(mlir::OpBuilder &builder, npu::KernelOp kernel, mlir::ValueRange ports,
                  bool isFirstFrame);

} // namespace dx
