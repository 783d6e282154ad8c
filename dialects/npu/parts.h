#pragma once

#include "dialects/npu/ops.h"

namespace dx::npu {

/// The pieces that a concatenation put into a value, such as a detector's boxes and scores. They
/// lie along the shortest axis that has any. A value with none, or with very many, is one piece.
std::vector<Box> partsOf(mlir::Value value);

} // namespace dx::npu
