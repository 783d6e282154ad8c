#include "dialects/diagnostics.h"
#include "quant/cycles.h"
#include "quant/encodings.h"
#include "quant/noise.h"
#include "quant/passes.h"
#include "support/parallel.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_PROMOTE
#define GEN_PASS_DEF_PROMOTEALL
#include "quant/passes.h.inc"

namespace {

/// A step that takes away less of the noise is not worth its cycles.
constexpr double kLeastShare = 5e-4;

bool canPromote(Value value) { return bitsOf(value) == 8 && !isPinned(value); }

/// Gives 16 bits to a group's values, or to one reader's weights.
struct Step {
  SmallVector<Value, 1> values;
  double gain = 0;
  double cycles = 0;
  /// The gain for a cycle, or that of an earlier step which it relies on.
  double merit = 0;
};

/// A group's steps, each the best after those before.
class GroupPlan {
public:
  GroupPlan(const ChannelGroup &group, const CycleEstimate &estimate, ScalingCache &cache)
      : group_(group), estimate_(estimate), scalings_(cache.of(group, group.bits)) {
    Step values;
    for (const ChannelGroup::Member &member : group.members) {
      addLayersAround(member.value, layers_);
      values.values.push_back(member.value);
    }
    if (llvm::all_of(values.values, canPromote)) {
      wideScalings_ = cache.of(group, 16);
      open_.push_back(values);
    }
    for (ChannelGroup::Reader reader : group.readers)
      if (canPromote(reader.conv.getWeights()))
        open_.push_back({{reader.conv.getWeights()}});
  }

  std::vector<Step> steps() {
    std::vector<Step> steps;
    for (DenseSet<Value> wide; !open_.empty();) {
      for (Step &step : open_) {
        DenseSet<Value> wider = wide;
        wider.insert_range(step.values);
        step.gain = noiseWith(wide) - noiseWith(wider);
        step.cycles = std::max(cyclesWith(wider) - cyclesWith(wide), 1.0);
        step.merit = step.gain / step.cycles;
      }
      auto best = std::ranges::max_element(open_, {}, &Step::merit);
      best->merit = steps.empty() ? best->merit : std::min(best->merit, steps.back().merit);
      wide.insert_range(best->values);
      steps.push_back(*best);
      open_.erase(best);
    }
    return steps;
  }

private:
  double noiseWith(const DenseSet<Value> &wide) const {
    SmallVector<int> bits;
    bits.reserve(group_.readers.size());
    for (ChannelGroup::Reader reader : group_.readers)
      bits.push_back(wide.contains(reader.conv.getWeights()) ? 16
                                                             : bitsOf(reader.conv.getWeights()));
    return bestOf(wide.contains(group_.members[0].value) ? wideScalings_ : scalings_, bits)
        .noise(bits);
  }

  double cyclesWith(const DenseSet<Value> &wide) const {
    double cycles = 0;
    for (Operation *layer : layers_)
      cycles += estimate_.of(layer, wide);
    return cycles;
  }

  const ChannelGroup &group_;
  const CycleEstimate &estimate_;
  std::vector<Scaling> scalings_;
  std::vector<Scaling> wideScalings_;
  llvm::SetVector<Operation *> layers_;
  std::vector<Step> open_;
};

struct Promote : impl::PromoteBase<Promote> {
  using PromoteBase::PromoteBase;

  void promote() {
    CycleEstimate estimate(getOperation(), loadTarget(target), throughput);
    std::vector<ChannelGroup> groups = channelGroupsOf(getOperation());
    std::vector<std::vector<Step>> plans(groups.size());
    ScalingCache own;
    parallelFor(std::ssize(groups), [&](int64_t i, int) {
      plans[i] = GroupPlan(groups[i], estimate, shared ? *shared : own).steps();
    });
    std::vector<Step> steps;
    for (const std::vector<Step> &plan : plans)
      llvm::append_range(steps, plan);
    std::ranges::stable_sort(steps, std::greater(), &Step::merit);

    // Only that which steps can take away.
    double noise = 0;
    for (const Step &step : steps)
      noise += step.gain;
    double enough = noise * noiseShare;
    double left = cycles;

    for (const Step &step : steps) {
      if (noise <= enough || step.cycles > left || step.gain < kLeastShare * noise)
        continue;
      noise -= step.gain;
      left -= step.cycles;
      for (Value value : step.values)
        setBits(value, 16);
    }
  }

  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] { promote(); })))
      signalPassFailure();
  }

  ScalingCache *shared = nullptr;
};

struct PromoteAll : impl::PromoteAllBase<PromoteAll> {
  void runOnOperation() override {
    for (Value value : valuesOf(getOperation()))
      if ((choosesEncoding(value) || llvm::any_of(value.getUsers(), llvm::IsaPred<MatMulOp>)) &&
          canPromote(value))
        setBits(value, 16);
    for (ConvOp conv : getOperation().getOps<ConvOp>())
      setBits(conv.getWeights(), 16);
  }
};

} // namespace

std::unique_ptr<Pass> createPromote(PromoteOptions options, ScalingCache &cache) {
  auto pass = std::make_unique<Promote>(std::move(options));
  pass->shared = &cache;
  return pass;
}

} // namespace dx
