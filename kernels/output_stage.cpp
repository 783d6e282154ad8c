#include "kernels/output_stage.h"

#include "support/error.h"

#include <cmath>

namespace dx::kernels {

static constexpr double kNarrowLimit = std::numeric_limits<int32_t>::max();
static constexpr double kInfinity = std::numeric_limits<double>::infinity();
static constexpr int kFields = 4;

OutputStage::Rescales::Rescales(const Tensor &rows, int64_t leftShift, int64_t channels)
    : pitch_(channels + kBlockChannels), words_(pitch_ * 2 * kFields) {
  Tensor dense = rows.dense();
  for (int64_t c = 0; c < channels; ++c) {
    auto [offset, multiplier, shift] = dense.data<Rescale>()[rows.size(0) == 1 ? 0 : c];
    if (shift < 0 || shift > Rescale::kMaxShift)
      throw Error(
          std::format("a rescale's shift is {}, outside 0 to {}", shift, Rescale::kMaxShift));
    // The narrow form shifts out the product's low 32 bits and at least one more, for rounding.
    // A smaller shift is made up by shifting the input left.
    int extra = std::max(0, 33 - shift);
    std::array<int64_t, size_t{2} * kFields> fields = {
        leftShift,         offset,
        multiplier,        shift,
        leftShift + extra, int64_t{offset} << std::min(extra, 31),
        multiplier,        shift + extra - 32};
    for (auto [field, value] : llvm::enumerate(fields))
      words_[field * pitch_ + c] = static_cast<int32_t>(value);

    double gain = std::ldexp(std::abs(static_cast<double>(multiplier)), -shift);
    double magnitude = std::abs(static_cast<double>(offset));
    double factor = std::ldexp(1.0, static_cast<int>(leftShift));
    largestInput_ =
        std::min(largestInput_, (std::ldexp(kNarrowLimit, -extra) - magnitude) / factor);
    largestGain_ = std::max(largestGain_, gain * factor);
    largestOffset_ = std::max(largestOffset_, gain * magnitude + 1);
  }
}

RescaleLanes OutputStage::Rescales::lanes(bool narrow, int64_t channel) const {
  const int32_t *first = &words_[(narrow ? kFields * pitch_ : 0) + channel];
  return {first, first + pitch_, first + 2 * pitch_, first + 3 * pitch_};
}

double OutputStage::Rescales::narrowBound(double input) const {
  // The high half of a product is at most 2^30, and is then shifted by at least one.
  return std::max(input, 1.0) > largestInput_
             ? kInfinity
             : std::min(input * largestGain_ + largestOffset_, 0x1p29 + 1);
}

OutputStage::OutputStage(const StageSettings &settings, const Constants &constants,
                         int64_t channels)
    : settings_(settings) {
  if (constants.scale)
    scale_.emplace(constants.scale, settings.leftShift, channels);
  if (constants.addendScale)
    addendScale_.emplace(constants.addendScale, 0, channels);
  if (constants.outputScale)
    outputScale_.emplace(constants.outputScale, 0, channels);
  if (constants.table) {
    table_ = constants.table.clone();
    for (int64_t *bound : {&settings_.low, &settings_.high})
      *bound = std::clamp(*bound, lowestOf(DType::I16), highestOf(DType::I16));
  }
}

bool OutputStage::fitsNarrow(double accumulator, double addend) const {
  double value = scale_ ? scale_->narrowBound(accumulator) : accumulator;
  double added = addendScale_ ? addendScale_->narrowBound(addend) : addend;
  if (value + added > kNarrowLimit)
    return false;
  // A clamp may also raise a value, up to its nearer bound.
  value += static_cast<double>(std::max<int64_t>({0, settings_.low, -settings_.high}));
  if (table_)
    value = 1 << (15 + kTableFractionBits);
  value = outputScale_ ? outputScale_->narrowBound(value + added) : value + added;
  return value + static_cast<double>(std::abs(settings_.zeroPoint)) <= kNarrowLimit;
}

template <class T>
void OutputStage::apply(const BlockLoops<T> &loops, Block<T> &block, Block<T> *addend,
                        int64_t channel, Pixels output) const {
  RescaleLanes current{};
  auto lanes = [&](const std::optional<Rescales> &rescales) -> const RescaleLanes * {
    return rescales ? &(current = rescales->lanes(sizeof(T) == 4, channel)) : nullptr;
  };
  // Saturation, as bounds on the value before the zero point. Raw sums of 48 bits pass whole.
  bool raw = output.type == DType::I64;
  int64_t zero = settings_.zeroPoint;
  int64_t low = raw ? std::numeric_limits<T>::min() : lowestOf(output.type) - zero;
  int64_t high = raw ? std::numeric_limits<T>::max() : highestOf(output.type) - zero;
  low = std::max<int64_t>(low, std::numeric_limits<T>::min());
  high = std::min<int64_t>(high, std::numeric_limits<T>::max());

  if (raw)
    return loops.store(block, nullptr, low, high, 0, output);
  if (!addend && !table_ && !outputScale_)
    return loops.store(block, lanes(scale_), std::clamp(settings_.low, low, high),
                       std::clamp(settings_.high, low, high), zero, output);

  if (addend && !settings_.addAfter) {
    loops.rescale(*addend, lanes(addendScale_), nullptr);
    loops.rescale(block, lanes(scale_), addend);
  } else {
    loops.rescale(block, lanes(scale_), nullptr);
  }
  loops.activate(block, settings_.low, settings_.high, table_.data<int16_t>());
  bool addsAfter = addend && settings_.addAfter;
  if (addsAfter)
    loops.rescale(*addend, lanes(addendScale_), &block);
  loops.store(addsAfter ? *addend : block, lanes(outputScale_), low, high, zero, output);
}

template void OutputStage::apply(const BlockLoops<int32_t> &, Block<int32_t> &, Block<int32_t> *,
                                 int64_t, Pixels) const;
template void OutputStage::apply(const BlockLoops<int64_t> &, Block<int64_t> &, Block<int64_t> *,
                                 int64_t, Pixels) const;

} // namespace dx::kernels
