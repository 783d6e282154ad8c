#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dx {

/// Where an output is a concatenation along its last axis, gives each channel the calibrated range
/// of its own part. With one range, boxes of 640 pixels would leave few steps for scores below 1.
void separateOutputParts(mlir::func::FuncOp function);

} // namespace dx
