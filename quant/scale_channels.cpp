#include "dialects/diagnostics.h"
#include "quant/encodings.h"
#include "quant/measures.h"
#include "quant/noise.h"
#include "quant/passes.h"
#include "support/parallel.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_SCALECHANNELS
#define GEN_PASS_DEF_CENTRERANGES
#include "quant/passes.h.inc"

namespace {

constexpr double kMostShrink = 1.01;
constexpr double kMostStretch = 1.5;

/// Stretches ranges a little, so that their channels' backdrops fall on a step.
void fitBackdrops(const ChannelGroup &group, std::vector<Range> &ranges) {
  for (const ChannelGroup::Member &member : group.members)
    for (auto [slot, rounds, backdrop] :
         llvm::zip(member.slots, member.rounds, channelMeasure(member.value, measure::kBackdrop))) {
      double steps = std::abs(backdrop) / ranges[slot].width() * UINT8_MAX;
      double factor = steps / std::min(std::ceil(steps), std::floor(steps * kMostShrink));
      if (rounds && factor < kMostStretch)
        ranges[slot] = {ranges[slot].low * factor, ranges[slot].high * factor};
    }
}

struct ScaleChannels : impl::ScaleChannelsBase<ScaleChannels> {
  static void scale(func::FuncOp function, ScalingCache &cache) {
    std::vector<ChannelGroup> groups = channelGroupsOf(function);
    std::erase_if(groups, [](const ChannelGroup &group) { return !group.isFree; });
    std::vector<std::vector<Range>> ranges(groups.size());
    parallelFor(std::ssize(groups), [&](int64_t i, int) {
      ranges[i] = bestOf(cache.of(groups[i], groups[i].bits), weightBitsOf(groups[i])).ranges;
      if (groups[i].bits == 8 && !llvm::all_equal(ranges[i]))
        fitBackdrops(groups[i], ranges[i]);
    });
    for (auto [group, bySlot] : llvm::zip(groups, ranges))
      for (const ChannelGroup::Member &member : group.members) {
        setChannelRanges(member.value, llvm::map_to_vector(member.slots, [&](int64_t slot) {
                           return bySlot[slot];
                         }));
        if (bitsOf(member.value) != group.bits)
          setBits(member.value, group.bits);
      }
  }

  void runOnOperation() override {
    ScalingCache own;
    auto scaleAll = [&] { scale(getOperation(), shared ? *shared : own); };
    if (failed(reportingErrors(getOperation(), scaleAll)))
      signalPassFailure();
  }

  ScalingCache *shared = nullptr;
};

struct CentreRanges : impl::CentreRangesBase<CentreRanges> {
  void runOnOperation() override {
    for (Value value : valuesOf(getOperation()))
      if (choosesEncoding(value) && rangeOf(value) && bitsOf(value) == 8) {
        double reach = std::max(knownRange(value).magnitude(), 1e-10);
        setRange(value, -reach * 128 / 127, reach);
      }
  }
};

} // namespace

std::unique_ptr<Pass> createScaleChannels(ScalingCache &cache) {
  auto pass = std::make_unique<ScaleChannels>();
  pass->shared = &cache;
  return pass;
}

} // namespace dx
