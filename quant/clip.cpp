#include "dialects/npu/builder.h"
#include "quant/encodings.h"
#include "quant/measures.h"
#include "quant/passes.h"
#include "quant/table.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_CLIPTOREADERS
#include "quant/passes.h.inc"

namespace {

/// The part of `range` in which the value's readers can tell one number from another.
Range visiblePart(Value value, Range range) {
  Range visible;
  for (Operation *user : value.getUsers()) {
    auto stage = dyn_cast<PointwiseOp>(user);
    if (onlyPicks(user) || isa<ConcatOp>(user)) {
      visible = visible.with(visiblePart(user->getResult(0), range));
    } else if (stage && stage.isUniform() && !stage.getAddend() && rangeOf(stage)) {
      constexpr double any = std::numeric_limits<float>::max();
      double step = knownRange(stage).width() / std::ldexp(1, bitsOf(stage));
      visible = visible.with(
          changingDomain(Stage::of(stage).wholeFunction(), range, {-any, any}, step / 8));
    } else {
      return range;
    }
  }
  return visible;
}

struct ClipToReaders : impl::ClipToReadersBase<ClipToReaders> {
  void runOnOperation() override {
    for (Value value : valuesOf(getOperation())) {
      Eigen::ArrayXd low = channelMeasure(value, measure::kLow);
      Eigen::ArrayXd high = channelMeasure(value, measure::kHigh);
      if (low.size() == 0 || bitsOf(value) > 8)
        continue;
      Range all = knownRange(value).with({low.minCoeff(), high.maxCoeff()});
      Range visible = visiblePart(value, all).within(all);
      if (visible == all)
        continue;
      setChannelRanges(value, knownRange(value).within(visible));
      setChannelMeasure(value, measure::kLow, low.max(visible.low).min(visible.high));
      setChannelMeasure(value, measure::kHigh, high.max(visible.low).min(visible.high));
    }
  }
};

} // namespace
} // namespace dx
