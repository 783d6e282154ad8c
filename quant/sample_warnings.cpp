#include "quant/sample_warnings.h"

#include "dialects/npu/types.h"
#include "quant/measures.h"

#include <format>

using namespace mlir;
using namespace dx::npu;

namespace dx {

static constexpr const char *kAdvice =
    "check that the samples and their preprocessing are those that the model expects";

void warnOfFlatInput(Value value, int64_t flat, int64_t samples) {
  auto input = dyn_cast<BlockArgument>(value);
  if (!input || product(shapeOf(value)) == 1 || 2 * flat <= samples)
    return;
  // Masks and token types are often all the same.
  auto function = cast<func::FuncOp>(input.getOwner()->getParentOp());
  if (!portOf(value.getType(), function.getArgAttrDict(input.getArgNumber())).has_type() ||
      shapeOf(value).size() > 3)
    emitWarning(value.getLoc()) << std::format(
        "input '{}' is constant in {} of {} samples, so the ranges will not suit real data; {}",
        tensorName(value).str(), flat, samples, kAdvice);
}

void warnOfDeadValues(func::FuncOp function) {
  SmallVector<Value> dead;
  int64_t channels = 0;
  int64_t deadChannels = 0;
  for (PointwiseOp stage : function.getOps<PointwiseOp>()) {
    Eigen::ArrayXd variance = channelMeasure(stage, measure::kVariance);
    if (variance.size() == 0 || stage.getFunction().isIdentity() || fixedEncodingOf(stage))
      continue;
    int64_t count = (variance == 0 && channelMeasure(stage, measure::kMean) == 0).count();
    channels += variance.size();
    deadChannels += count;
    if (count == variance.size())
      dead.push_back(stage);
  }
  if (!dead.empty())
    emitWarning(function.getLoc()) << std::format(
        "'{}'{} is zero in every sample, so its range is a guess; {}", tensorName(dead[0]).str(),
        dead.size() > 1 ? std::format(", like {} more,", dead.size() - 1) : "", kAdvice);
  else if (2 * deadChannels > channels)
    emitWarning(function.getLoc())
        << std::format("{} of the activations' {} channels are zero in every sample; {}",
                       deadChannels, channels, kAdvice);
}

} // namespace dx
