// The layers of the ops that slide windows over an image.
#pragma once

#include "dialects/npu/ops.h"

namespace dx {

void lowerOp(npu::ConvOp op, Lowering &lowering);
void lowerOp(npu::PoolOp op, Lowering &lowering);
void lowerOp(npu::ResizeOp op, Lowering &lowering);

} // namespace dx
