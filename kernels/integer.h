// The NPU's exact integer arithmetic, as docs/npu.md defines it, for the simulator and the
// interpreter. Tensors have four axes, channels last, and channels are contiguous or broadcast.
// Inputs may be read, harmlessly, up to Tensor::kSlack bytes past their end.
#pragma once

#include "kernels/filter.h"
#include "kernels/output_stage.h"

namespace dx::kernels {

/// Where a kernel's accumulators go: through `stage`, with `addend` if it has one, into `output`.
struct Destination {
  const OutputStage &stage;
  Tensor output;
  Tensor addend;
};

/// Sums products of the centred input and the filter's weights, on top of `partial` if given.
void convolve(const Tensor &input, const Filter &filter, const Window &window,
              const Tensor &partial, const Destination &destination);

/// Combines the stored values in each window. Sums are padded with `padding`, which has one value
/// or one for each channel; other pools ignore padding.
void pool(Combine combine, const Tensor &input, const Window &window,
          llvm::ArrayRef<int32_t> padding, const Destination &destination);

/// Combines the stored values along the axes on which the output has size 1.
void reduce(Combine combine, const Tensor &input, const Destination &destination);

/// Combines `a - aZero` and `b - bZero`, which have the output's shape.
void elementwise(Combine combine, const Tensor &a, int32_t aZero, const Tensor &b, int32_t bZero,
                 const Destination &destination);

/// Resamples axis 1. For each output row, `rows` has a position and then the weights of the stored
/// values from there on. The first position stands for the input's first row.
void resize(const Tensor &input, const Tensor &rows, const Destination &destination);

/// Sends the stored values through the output stage.
void copy(const Tensor &input, const Destination &destination);

} // namespace dx::kernels
