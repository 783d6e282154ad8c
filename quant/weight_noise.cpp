#include "quant/weight_noise.h"

#include "quant/correlations.h"
#include "quant/weights.h"

using namespace dx::npu;
using Eigen::ArrayXd;

namespace dx {

/// Of a convolution's filters, this many are enough to judge by.
static constexpr int64_t kJudgedFilters = 128;

/// For each input channel, over its taps. A corrected bias takes away an input's mean, and
/// compensation what the other inputs predict.
static ArrayXd uncorrectedVariances(ConvOp conv) {
  ArrayXd variances = ArrayXd::Zero(channelsOf(conv.getInput()));
  Tensor factors = measureOf(conv, measure::kFactors);
  if (!factors) {
    ArrayXd own = channelMeasure(conv.getInput(), measure::kVariance);
    return own.size() == 0 ? variances : own * conv.getWindow().taps();
  }
  Tensor order = measureOf(conv, measure::kOrder);
  int64_t inputs = channelsOf(conv.getWeights());
  for (FilterBlock block : blocksOf(conv))
    for (int64_t i = 0; i < block.size; ++i)
      variances[block.group * inputs + std::lround(arrayOf(order)[block.first + i]) % inputs] +=
          std::pow(matrixOf(factors, factors.channels())(block.first + i, i), 2);
  return variances;
}

WeightNoise::WeightNoise(ConvOp conv)
    : inputs_(channelsOf(conv.getWeights())), isExact_(hasExactWeights(conv)),
      variances_(uncorrectedVariances(conv)) {
  Tensor weights = constantOf(conv.getWeights());
  int64_t filters = weights.size(0);
  int64_t every = conv.getGroups() > 1 ? 1 : ceilDiv(filters, kJudgedFilters);
  ArrayXd sensitivity = channelMeasure(conv, measure::kSensitivity);
  if (sensitivity.size() == 0)
    sensitivity.setOnes(filters);
  largest_.setZero(inputs_, ceilDiv(filters, every));
  for (int64_t filter = 0; filter < filters; filter += every) {
    auto largest = largest_.col(filter / every);
    auto taps = matrixOf(weights.slice(0, filter, 1), inputs_);
    for (auto tap : taps.rowwise())
      largest = largest.max(tap.transpose().array().abs());
    filters_.emplace_back(filter / (filters / conv.getGroups()) * inputs_,
                          sensitivity.segment(filter, std::min(every, filters - filter)).sum());
  }
}

double WeightNoise::with(const ArrayXd &steps) const {
  if (isExact_ && (inputs_ == 1 || (steps == steps[0]).all()))
    return 0;
  Eigen::ArrayXf scales = steps.cast<float>();
  ArrayXd variances = variances_ / steps.square();
  double noise = 0;
  for (int64_t column = 0; column < largest_.cols(); ++column) {
    auto [first, sensitivity] = filters_[column];
    double step =
        (largest_.col(column) * scales.segment(first, inputs_)).maxCoeff() / kLargestWeight;
    noise += sensitivity * step * step / 12 * variances.segment(first, inputs_).sum();
  }
  return noise;
}

} // namespace dx
