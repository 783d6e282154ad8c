#pragma once

#include "quant/measures.h"

namespace dx {

/// The noise that rounding a convolution's weights to 8 bits leaves in the outputs. See noise.h.
class WeightNoise {
public:
  explicit WeightNoise(npu::ConvOp conv);

  /// If its input's channels have these steps, which the weights absorb.
  double with(const Eigen::ArrayXd &steps) const;

private:
  int64_t inputs_;
  bool isExact_;
  /// For each judged filter: its first input channel and its sensitivity, and a column with the
  /// largest weight of each input channel.
  std::vector<std::pair<int64_t, double>> filters_;
  Eigen::ArrayXXf largest_;
  Eigen::ArrayXd variances_;
};

} // namespace dx
