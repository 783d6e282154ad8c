// Signs that the samples do not suit the model.
#pragma once

#include "dialects/npu/ops.h"

namespace dx {

/// `flat` of the samples have the same value, or the same colour, all over.
void warnOfFlatInput(mlir::Value value, int64_t flat, int64_t samples);

/// Reads the moments of a calibrated function.
void warnOfDeadValues(mlir::func::FuncOp function);

} // namespace dx
