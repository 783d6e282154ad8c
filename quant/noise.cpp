#include "quant/noise.h"

#include "quant/encodings.h"
#include "quant/weight_noise.h"
#include "quant/weights.h"

#include <ranges>

using namespace mlir;
using namespace dx::npu;
using Eigen::ArrayXd;

namespace dx {
namespace {

/// No channel is left quieter than this share of the typical one. That costs little, and gives room
/// to the channels that are mostly zero, of which the samples tell least.
constexpr double kQuietest = 0.7;
/// The share of its rounding noise that clipping adds to a channel with one value in a sample.
constexpr double kRisk = 2.5;
constexpr int kChoices = 6;
constexpr double kTiny = 1e-100;
/// With 16 bits a channel can afford this many times its range, if its noise stays negligible.
constexpr double kSpare = 32;
constexpr double kNegligible = 3e-5;

Range unionOf(ArrayRef<Range> ranges) {
  return std::accumulate(ranges.begin(), ranges.end(), Range(), std::mem_fn(&Range::with));
}

ArrayXd widthsOf(ArrayRef<Range> ranges) {
  return ArrayXd::NullaryExpr(std::ssize(ranges), [&](int64_t i) { return ranges[i].width(); });
}

/// A class that the samples lack keeps its score near zero, so a channel after a function says
/// little of its range. Before a product it is trusted, as it would be with 8 bits.
bool channelsTellRanges(Value value, const ChannelGroup &group) {
  auto stage = value.getDefiningOp<PointwiseOp>();
  return !group.readers.empty() || comesFromHost(value) ||
         (stage && stage.getFunction().isIdentity() && stage.getInput().getDefiningOp<ConvOp>());
}

bool isTable(Operation *op) {
  auto stage = dyn_cast_if_present<PointwiseOp>(op);
  return stage && !stage.getFunction().asClamp();
}

/// The range of 16 bits for a value whose channels would have `narrow` with 8.
Range wideRangeOf(Value value, Range narrow, const ChannelGroup &group) {
  // A table spreads its knots over the room, so it gets that of 8 bits or of 16, and not both.
  if (llvm::any_of(value.getUsers(), isTable))
    return narrow.with(knownRange(value));
  // Products can spare more.
  Range all = withRoom(narrow);
  return group.readers.empty() || isTable(value.getDefiningOp()) ? all
                                                                 : Range{2 * all.low, 2 * all.high};
}

/// The range that each of a member's channels needs.
std::vector<Range> needsOf(const ChannelGroup::Member &member, const ChannelGroup &group, int bits,
                           double spare) {
  std::vector<Range> ranges(member.slots.size());
  if (!group.isFree) {
    Encoding encoding = annotatedEncoding(member.value);
    for (auto [c, range] : llvm::enumerate(ranges))
      range = extremesOf(encoding.pick(static_cast<int64_t>(c)));
    return ranges;
  }
  for (auto [range, low, high] : llvm::zip(ranges, channelMeasure(member.value, measure::kLow),
                                           channelMeasure(member.value, measure::kHigh)))
    range = Range{low, high}.with({});
  if (bits == 8)
    return llvm::all_equal(member.slots)
               ? std::vector(ranges.size(), knownRange(member.value).with({}))
               : ranges;
  Range all = wideRangeOf(member.value, unionOf(ranges), group);
  bool trusted = channelsTellRanges(member.value, group);
  for (Range &range : ranges) {
    double reach = spare * range.magnitude();
    range = trusted && reach > 0 ? Range{-reach, reach}.within(all) : all;
  }
  return ranges;
}

/// Grows towards `all`, which keeps it within what the tensor's function can give, and then beyond.
Range widened(Range range, double width, Range all) {
  if (width <= range.width())
    return range;
  if (width >= all.width())
    return {all.low * (width / all.width()), all.high * (width / all.width())};
  double share = (width - range.width()) / (all.width() - range.width());
  return {std::lerp(range.low, all.low, share), std::lerp(range.high, all.high, share)};
}

/// Puts zero at the same step of each range: the one that widens them least.
void shareZero(std::vector<Range> &ranges, const ArrayXd &exposure) {
  auto aligned = [](Range range, double below) {
    double width = std::max(range.low == 0 ? 0 : -range.low / below,
                            range.high == 0 ? 0 : range.high / (1 - below));
    return Range{-width * below, width * (1 - below)};
  };
  std::pair<double, double> best = {INFINITY, 0.6};
  for (int zero = 0; zero <= UINT8_MAX; ++zero) {
    double noise = 0;
    for (auto [range, weight] : llvm::zip(ranges, exposure))
      noise += weight * std::pow(aligned(range, zero / 255.0).width(), 2);
    best = noise < best.first ? std::pair(noise, zero / 255.0) : best;
  }
  for (Range &range : ranges)
    range = aligned(range, best.second);
}

class GroupNoise {
public:
  GroupNoise(const ChannelGroup &group, int bits, double spare)
      : group_(group), bits_(bits), needs_(group.slots), sensitivity_(ArrayXd::Zero(group.slots)),
        exposure_(sensitivity_) {
    for (const ChannelGroup::Reader &reader : group.readers)
      readers_.emplace_back(reader.conv);
    for (const ChannelGroup::Member &member : group.members)
      add(member, spare);
    // With no gradients, all that is known is how strongly the next layers weigh each channel.
    if (!measureOf(group.members[0].value, measure::kSensitivity)) {
      for (const ChannelGroup::Reader &reader : group.readers)
        for (auto [slot, strength] : llvm::zip(reader.slots, strengthsOf(reader.conv)))
          sensitivity_[slot] += strength;
      exposure_ = sensitivity_ += readers_.empty() ? 1 : 0;
    }
  }

  std::vector<Scaling> scalings() const {
    if (!group_.isFree)
      return {judged(needs_)};
    Range all = unionOf(needs_);
    // Wide channels have their room already, and in an output each may be read for itself.
    bool isResult = bits_ > 8 && readers_.empty() && !comesFromHost(group_.members[0].value);
    if (isResult || group_.slots == 1)
      return {atLeast(ArrayXd::Zero(group_.slots), all)};
    std::vector<Scaling> scalings = {judged(std::vector(needs_.size(), all))};
    // The widths at which each channel's steps weigh as much as those of the worst.
    ArrayXd deviations = widthsOf(needs_) * sensitivity_.sqrt();
    ArrayXd equal = (deviations.maxCoeff() + kTiny) / sensitivity_.sqrt();
    double typical = std::sqrt((widthsOf(needs_).square() * exposure_).mean());
    ArrayXd least = (kQuietest * (typical + kTiny) / exposure_.sqrt()).min(equal).min(all.width());
    double lowest =
        kQuietest * std::sqrt(deviations.square().mean()) / (deviations.maxCoeff() + kTiny);
    double widest = all.width() * (bits_ > 8 ? kSpare : 1);
    for (int i = 0; i < kChoices && lowest > 0; ++i)
      scalings.push_back(
          atLeast((equal * std::pow(lowest, i / (kChoices - 1.0))).min(widest).max(least), all));
    return scalings;
  }

private:
  void add(const ChannelGroup::Member &member, double spare) {
    for (auto [slot, rounds, need] :
         llvm::zip(member.slots, member.rounds, needsOf(member, group_, bits_, spare)))
      needs_[slot] = rounds ? needs_[slot].with(need) : needs_[slot];
    for (auto [slot, rounds, sensitivity, exposure] :
         llvm::zip(member.slots, member.rounds, channelMeasure(member.value, measure::kSensitivity),
                   channelMeasure(member.value, measure::kExposure))) {
      sensitivity_[slot] += rounds ? sensitivity : 0;
      exposure_[slot] += rounds && !fixedEncodingOf(member.value) ? exposure : 0;
    }
  }

  /// A channel with few values in a sample may, on one sample in hundreds, go far beyond its room.
  /// That cannot be measured, and a range of 16 bits has room for it.
  double clippingRisk() const {
    Value value = group_.members[0].value;
    double length =
        static_cast<double>(product(shapeOf(value))) / static_cast<double>(channelsOf(value));
    double rounding = (exposure_ * (widthsOf(needs_) / UINT8_MAX).square()).sum() / 12;
    auto stage = value.getDefiningOp<PointwiseOp>();
    bool isBounded =
        stage && !stage.getAddAfter() && stage.getFunction()(1e3) == stage.getFunction()(2e3);
    return bits_ == 8 && group_.isFree && !isBounded ? kRisk * rounding / std::sqrt(1 + length / 16)
                                                     : 0;
  }

  Scaling atLeast(const ArrayXd &widths, Range all) const {
    std::vector<Range> ranges = needs_;
    for (auto [range, width] : llvm::zip(ranges, widths))
      range = widened(range, width, all);
    if (group_.sharesZero && group_.slots > 1)
      shareZero(ranges, exposure_);
    return judged(ranges);
  }

  Scaling judged(std::vector<Range> ranges) const {
    ArrayXd steps = widthsOf(ranges).max(1e-15) / (std::ldexp(1, bits_) - 1);
    Scaling scaling{std::move(ranges), (exposure_ * steps.square()).sum() / 12 + clippingRisk()};
    for (auto [reader, weights] : llvm::zip(group_.readers, readers_))
      scaling.weightNoise.push_back(weights.with(steps(reader.slots)));
    return scaling;
  }

  const ChannelGroup &group_;
  int bits_;
  std::vector<WeightNoise> readers_;
  /// For each slot.
  std::vector<Range> needs_;
  ArrayXd sensitivity_;
  ArrayXd exposure_;
};

} // namespace

double Scaling::noise(ArrayRef<int> weightBits) const {
  constexpr double finer = double{kLargestWeight} / kLargestWideWeight;
  double total = valueNoise;
  for (auto [noise, bits] : llvm::zip_equal(weightNoise, weightBits))
    total += bits > 8 ? noise * finer * finer : noise;
  return total;
}

std::vector<Scaling> scalingsOf(const ChannelGroup &group, int bits) {
  for (double spare = kSpare;; spare /= 4) {
    std::vector<Scaling> scalings = GroupNoise(group, bits, spare).scalings();
    if (bits == 8 || spare <= 2 ||
        std::ranges::min(scalings | std::views::transform(&Scaling::valueNoise)) < kNegligible)
      return scalings;
  }
}

std::vector<Scaling> ScalingCache::of(const ChannelGroup &group, int bits) {
  if (tensorName(group.members[0].value).empty())
    return scalingsOf(group, bits);
  // Attributes are unique in their context, so an address stands for its contents.
  auto address = [](const void *pointer) { return reinterpret_cast<intptr_t>(pointer); };
  std::vector<intptr_t> key = {bits, group.sharesZero};
  for (const ChannelGroup::Member &member : group.members) {
    key.push_back(address(tensorName(member.value).data()));
    key.push_back(address(rangeOf(member.value).getAsOpaquePointer()));
    key.push_back(address(measuresOf(member.value).getAsOpaquePointer()));
    llvm::append_range(key, member.slots);
    llvm::append_range(key, member.rounds);
  }
  std::unique_lock lock(mutex_);
  if (auto found = known_.find(key); found != known_.end())
    return found->second;
  lock.unlock();
  std::vector<Scaling> scalings = scalingsOf(group, bits);
  lock.lock();
  return known_.try_emplace(std::move(key), std::move(scalings)).first->second;
}

const Scaling &bestOf(ArrayRef<Scaling> scalings, ArrayRef<int> weightBits) {
  auto noiseOf = [&](const Scaling &scaling) { return scaling.noise(weightBits); };
  double least = std::ranges::min(scalings | std::views::transform(noiseOf));
  const auto *widest = llvm::find_if(
      scalings, [&](const Scaling &scaling) { return noiseOf(scaling) <= 1.05 * least + 1e-8; });
  return widest == scalings.end() ? scalings[0] : *widest;
}

std::vector<int> weightBitsOf(const ChannelGroup &group) {
  std::vector<int> bits;
  bits.reserve(group.readers.size());
  for (ChannelGroup::Reader reader : group.readers)
    bits.push_back(bitsOf(reader.conv.getWeights()));
  return bits;
}

} // namespace dx
