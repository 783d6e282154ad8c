#include "quant/encodings.h"

#include "dialects/npu/shuffles.h"
#include "kernels/real.h"
#include "runtime/ports.h"
#include "support/error.h"

#include <cmath>

using namespace mlir;

namespace dx {

/// Keeps scales, and their products, far from zero.
static constexpr double kNarrowestRange = 1e-20;

npu::Encoding encodingFor(ArrayRef<Range> ranges, int bits) {
  npu::Encoding encoding{bits <= 8 ? DType::U8 : bits <= 16 ? DType::I16 : DType::I32};
  auto lowest = static_cast<double>(lowestOf(encoding.storage));
  double steps = static_cast<double>(highestOf(encoding.storage)) - lowest;
  for (Range range : ranges) {
    double low = std::min(range.low, 0.0);
    double high = std::max(range.high, 0.0);
    // A tensor that was always zero gets a harmless range, in case it is not always zero in use.
    if (high - low < kNarrowestRange)
      high = 1;
    bool roomy = encoding.storage == DType::I32;
    // Scales are floats, as in ONNX, so that every reader of one gets the same value.
    auto scale = static_cast<float>(roomy ? std::ldexp(1, std::ilogb(std::max(-low, high)) - 25)
                                          : (high - low) / steps);
    encoding.scales.push_back(scale);
    encoding.zeros.push_back(
        roomy ? 0 : static_cast<int32_t>(lowest + std::min(std::round(-low / scale), steps)));
  }
  return encoding;
}

std::optional<Range> annotatedRange(Value value) {
  while (!npu::rangeOf(value) && npu::onlyPicks(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  npu::RangeAttr range = npu::rangeOf(value);
  if (!range)
    return std::nullopt;
  return Range{*llvm::min_element(range.getLow().asArrayRef()),
               *llvm::max_element(range.getHigh().asArrayRef())};
}

Range knownRange(Value value) {
  if (std::optional<Range> range = annotatedRange(value))
    return *range;
  Tensor constant = npu::constantOf(npu::originOf(value));
  return constant ? extremesOf(constant) : extremesOf(annotatedEncoding(npu::originOf(value)));
}

npu::Encoding annotatedEncoding(Value value) {
  if (std::optional<npu::Encoding> fixed = npu::fixedEncodingOf(value))
    return *fixed;
  npu::RangeAttr range = npu::rangeOf(value);
  if (!range || (range.getLow().size() != 1 && range.getLow().size() != npu::channelsOf(value)))
    throw Error("it has no range, or not one for each channel", "", "run npu-calibrate first");
  std::vector<Range> ranges;
  for (auto [low, high] : llvm::zip(range.getLow().asArrayRef(), range.getHigh().asArrayRef()))
    ranges.push_back({low, high});
  return encodingFor(ranges, npu::bitsOf(value));
}

std::optional<npu::Encoding> plannedEncoding(Value value) {
  Operation *op = value.getDefiningOp();
  if (!npu::onlyPicks(op))
    return choosesEncoding(value) && npu::bitsOf(value) < 32
               ? std::optional(annotatedEncoding(value))
               : std::nullopt;
  auto [picked, channels] = npu::channelSourceOf(value);
  std::optional<npu::Encoding> source = plannedEncoding(picked);
  if (!source || source->isUniform())
    return source;
  return channels ? std::optional(source->pick(*channels)) : std::nullopt;
}

void setChannelRanges(Value value, ArrayRef<Range> ranges) {
  if (llvm::all_equal(ranges))
    return npu::setRange(value, ranges[0].low, ranges[0].high);
  std::vector<float> low;
  std::vector<float> high;
  for (Range range : ranges) {
    low.push_back(static_cast<float>(range.low));
    high.push_back(static_cast<float>(range.high));
  }
  npu::setRanges(value, low, high);
}

Range extremesOf(const Tensor &tensor) {
  auto [low, high, hasNan] = kernels::real::extremesOf(tensor);
  return {hasNan ? NAN : low, high};
}

Range extremesOf(const npu::Encoding &encoding) {
  return std::make_from_tuple<Range>(encoding.range());
}

bool isWhole(const Tensor &tensor) {
  return llvm::all_of(tensor.values<float>(),
                      [](float x) { return x == std::trunc(x) && std::abs(x) <= 0x1p24F; });
}

Tensor encode(const Tensor &tensor, const npu::Encoding &encoding) {
  // The host's own conversion, so that constants and inputs round alike.
  proto::Port port;
  Dims shape = tensor.shape();
  port.mutable_shape()->Assign(shape.begin(), shape.end());
  port.mutable_scale()->Assign(encoding.scales.begin(), encoding.scales.end());
  port.mutable_zero_point()->Assign(encoding.zeros.begin(), encoding.zeros.end());
  Tensor stored(encoding.storage, shape);
  store(port, tensor, stored);
  return stored;
}

} // namespace dx
