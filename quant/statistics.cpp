#include "quant/statistics.h"

#include "dialects/npu/annotations.h"

#include "support/error.h"

#include <bit>
#include <cmath>

namespace dx {

/// A bin is a sign, an exponent and five bits of mantissa, so it is at most 3% wide.
static constexpr int kDroppedBits = 18;
static constexpr int64_t kBins = int64_t{1} << (32 - kDroppedBits);

/// How much of a moving average survives each sample.
static constexpr double kDecay = 0.9;

const std::map<std::string, RangeMethod> &rangeMethods() {
  static const std::map<std::string, RangeMethod> methods = {
      {"minmax", RangeMethod::MinMax}, {"ema", RangeMethod::Ema}, {"mse", RangeMethod::Mse}};
  return methods;
}

RangeMethod parseRangeMethod(const std::string &name) {
  if (!rangeMethods().contains(name))
    throw Error(std::format("unknown calibration method '{}'", name), "",
                "choose from minmax, ema and mse");
  return rangeMethods().at(name);
}

void Observation::countValues(const Tensor &tensor) {
  std::vector<uint32_t> counts(kBins);
  for (auto [index, value] : llvm::enumerate(tensor.values<float>())) {
    uint32_t bin = std::bit_cast<uint32_t>(value) >> kDroppedBits;
    // Zeros are common, and on one counter each would wait for the last. The next bins are as
    // small.
    ++counts[bin == 0 ? index % 8 : bin];
  }
  for (auto [bin, count] : llvm::enumerate(counts))
    if (count > 0)
      histogram.emplace_back(bin, count);
}

/// Of the values that are not masked, on either side. Nothing if all are.
static std::optional<Range> unmaskedRange(const Tensor &tensor) {
  std::optional<Range> range;
  for (float value : tensor.values<float>())
    if (std::abs(value) < -npu::kMasked)
      range = range.value_or(Range{value, value}).with({value, value});
  return range;
}

Observation Observation::of(const Tensor &tensor, kernels::real::Extremes extremes,
                            int maskedSide) {
  auto [low, high, hasNan] = extremes;
  Observation result{{low, high}};
  Range &range = result.range;
  if (auto rest = range.magnitude() > -npu::kMasked ? unmaskedRange(tensor) : std::nullopt) {
    // A mask lies far from all else, where the tail of a distribution does not.
    result.hidesMask = maskedSide == 0 && rest->width() > 0 && high == rest->high &&
                       100 * rest->magnitude() < std::min(range.magnitude(), 1e5);
    range = {maskedSide < 0 ? rest->low : low, maskedSide > 0 ? rest->high : high};
  }
  result.finite = !hasNan && std::isfinite(range.width());

  return result;
}

void Statistics::add(const Observation &observation) {
  Range range = observation.range;
  if (samples_++ == 0)
    extremes_ = average_ = range;
  extremes_ = extremes_.with(range);
  average_ = {std::lerp(range.low, average_.low, kDecay),
              std::lerp(range.high, average_.high, kDecay)};
  for (auto [bin, count] : observation.histogram)
    histogram_[bin] += count;
}

double Statistics::squaredError(Range range, double clipWeight) const {
  double step = (std::max(range.high, 0.0) - std::min(range.low, 0.0)) / 255;
  double error = 0;
  for (auto [bin, count] : histogram_) {
    double middle =
        std::bit_cast<float>((uint32_t{bin} << kDroppedBits) | 1U << (kDroppedBits - 1));
    double value = std::clamp(middle, extremes_.low, extremes_.high);
    double clipped = value - std::clamp(value, range.low, range.high);
    // Zero is exact, so a value near it errs by no more than its own size.
    error += static_cast<double>(count) *
             (clipWeight * clipped * clipped + std::min(step * step / 12, value * value));
  }
  return error;
}

Range Statistics::search(Range start, double clipWeight) const {
  constexpr int candidates = 48;
  Range best = start;
  double least = squaredError(best, clipWeight);
  for (double Range::*end : {&Range::high, &Range::low, &Range::high})
    for (int i = 0; i < candidates && extremes_.*end != 0; ++i) {
      Range range = best;
      range.*end = extremes_.*end * std::exp2(-i / 16.0);
      double error = range.low <= range.high ? squaredError(range, clipWeight) : least;
      if (error < least)
        std::tie(best, least) = std::pair(range, error);
    }
  return best;
}

Range Statistics::choose(RangeMethod method) const {
  if (method == RangeMethod::MinMax)
    return extremes_;
  return method == RangeMethod::Ema ? average_ : search(extremes_, 1);
}

} // namespace dx
