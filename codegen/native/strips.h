// The matrix engine takes one row of a kernel at a time, and a stem's row has few bytes. So the
// image is copied into upright strips, each as wide as one packed window. Down a strip, all the
// rows of a window are one run. The convolution then goes over the strips as if they were rows.
#pragma once

#include "dialects/npu/ops.h"

namespace dx {

/// A window on the image, as it slides down a strip.
Window windowOnStrips(const Window &window);

/// For a convolution of one dense image, with no dilation and no addend. `weights` have one group,
/// and `pixels` divides the width of the result.
void lowerOnStrips(npu::ConvOp op, const Tensor &weights, int64_t pixels, Lowering &lowering);

} // namespace dx
