#pragma once

#include "dialects/npu/types.h"

namespace dx {

/// A convolution's weights as integers.
struct Weights {
  Tensor integers;
  /// With a scale for each filter.
  npu::Encoding encoding;
  /// What one step of each filter's accumulator stands for.
  std::vector<double> sumScales;
  /// The most that the magnitudes of one filter add up to.
  double largestSum = 0;
};

/// Weights that were quantized before keep their exact values. Others are rounded to 8 bits,
/// symmetrically. `biases` are added to the sums, and must fit their accumulators.
Weights quantizeWeights(const Tensor &weights, int64_t groups, const npu::Encoding &input,
                        llvm::ArrayRef<double> biases);

} // namespace dx
