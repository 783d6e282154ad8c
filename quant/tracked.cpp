#include "quant/tracked.h"

#include "quant/encodings.h"
#include "quant/measures.h"

using namespace mlir;

namespace dx {

/// Large values matter more than their squares say, so a search counts clipping so many times.
static constexpr double kClipWeight = 4;
/// A backdrop counts if it is one pixel in so many.
static constexpr int64_t kRarestBackdrop = 200;

/// What a value's function can give at all.
static Range limitsOf(Value value) {
  auto stage = value.getDefiningOp<npu::PointwiseOp>();
  if (!stage || stage.getAddAfter())
    return {-INFINITY, INFINITY};
  std::vector<float> results;
  for (int step = -1024; step <= 1024; ++step)
    results.push_back(std::sinh(static_cast<float>(step) / 32));
  stage.getFunction().apply(results);
  std::erase_if(results, [](float result) { return std::isnan(result); });
  return results.empty() ? Range()
                         : Range{*llvm::min_element(results), *llvm::max_element(results)};
}

Tracked::Sample Tracked::observe(const Tensor &tensor) const {
  Sample sample;
  if (moments)
    sample.channels = ChannelObservation::of(tensor);
  const ChannelObservation &channels = sample.channels;
  kernels::real::Extremes extremes =
      moments && channels.variance.allFinite()
          ? kernels::real::Extremes{static_cast<float>(channels.low.minCoeff()),
                                    static_cast<float>(channels.high.maxCoeff())}
          : kernels::real::extremesOf(tensor);
  sample.whole = Observation::of(tensor, extremes, maskedSide);
  // Masks are added or chosen. A layer's own channels may differ as much.
  auto stage = value.getDefiningOp<npu::PointwiseOp>();
  sample.whole.hidesMask &=
      !value.getDefiningOp<npu::ConvOp>() &&
      (!stage || stage.getAddend() || !stage.getInput().getDefiningOp<npu::ConvOp>());
  if (hasHistogram)
    sample.whole.countValues(tensor);
  if (seeksBackdrop)
    sample.backdrop = Backdrop::of(tensor);
  return sample;
}

void Tracked::add(const Sample &sample) {
  finite &= sample.whole.finite && !sample.whole.hidesMask;
  statistics.add(sample.whole);
  backdrop.add(sample.backdrop);
  if (!finite || !sample.channels.variance.allFinite())
    moments.reset();
  if (!moments)
    return;
  ChannelObservation merged = sample.channels.merged();
  moments->first.add(sample.channels);
  moments->second.add(merged);
  bool isImage = product(npu::shapeOf(value)) >= 64 * npu::channelsOf(value);
  flatSamples += ((isImage ? sample.channels : merged).variance == 0).all() ? 1 : 0;
}

bool Tracked::isFree() const {
  return moments && needsRange && !npu::fixedEncodingOf(value) && npu::bitsOf(value) < 32;
}

Range Tracked::range(RangeMethod method, bool refine) const {
  Range extremes = statistics.choose(RangeMethod::MinMax);
  if (npu::bitsOf(value) == 16)
    return withRoom(extremes);
  Range start = mayClip && (hasHistogram || method != RangeMethod::Mse) ? statistics.choose(method)
                                                                        : extremes;
  if (!refine || !isFree())
    return start;
  // An end with many values behind it may be clipped, and one with few needs room.
  Range roomy = moments->second.withHeadroom(limitsOf(value))[0];
  Range best = hasHistogram ? statistics.search(start, kClipWeight) : extremes;
  return {roomy.low < extremes.low ? roomy.low : best.low,
          roomy.high > extremes.high ? roomy.high : best.high};
}

void Tracked::setMeasures(bool byChannel, int64_t samples) const {
  if (!moments)
    return;
  setChannelMeasure(value, measure::kMean, moments->first.mean());
  setChannelMeasure(value, measure::kVariance, moments->first.variance());
  if (!byChannel || !isFree())
    return;
  if (backdrop.votes * npu::channelsOf(value) * kRarestBackdrop >
      samples * product(npu::shapeOf(value)))
    npu::setMeasure(value, measure::kBackdrop, Tensor::of<float>(backdrop.pixel));
  std::vector<Range> ranges = moments->first.withHeadroom(limitsOf(value));
  for (auto [name, end] :
       {std::pair(measure::kLow, &Range::low), std::pair(measure::kHigh, &Range::high)})
    setChannelMeasure(value, name, Eigen::ArrayXd::NullaryExpr(std::ssize(ranges), [&](int64_t c) {
                        return ranges[c].*end;
                      }));
}

} // namespace dx
