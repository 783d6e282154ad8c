// Kernels that pick values and change none, so that floats and integers share them.
#pragma once

#include "support/tensor.h"

namespace dx::kernels {

/// `a` where the condition is not zero, and `b` elsewhere. All three broadcast to the output.
void select(const Tensor &condition, const Tensor &a, const Tensor &b, const Tensor &output);

/// The table's rows at the indices, which are clamped. Rows lie along the last axis but one.
void gather(const Tensor &table, const Tensor &indices, const Tensor &output);

/// Packs the rows whose last value reaches `threshold`, after a row that starts with their count.
/// The rest of the output is zero.
void keepRows(const Tensor &input, int64_t threshold, const Tensor &output);

/// Along the axes on which `shape` has size 1, the row-major position of the first largest value.
Tensor argMax(const Tensor &input, DimsRef shape);

} // namespace dx::kernels
