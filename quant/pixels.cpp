#include "dialects/diagnostics.h"
#include "dialects/npu/builder.h"
#include "quant/passes.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_FOLDPIXELS
#include "quant/passes.h.inc"

namespace {

/// Makes the axis that lies so far from the end of the model's input the last one of the argument.
/// False if the host cannot.
bool takeWithAxisLast(func::FuncOp function, size_t axisFromEnd) {
  BlockArgument input = function.getArgument(0);
  size_t rank = shapeOf(input).size();
  bool moved = function.getArgAttr(0, kChannelsLast) != nullptr;
  if (axisFromEnd == 0 || axisFromEnd + 2 != rank || moved)
    return axisFromEnd == (moved ? rank - 2 : 0);
  takeChannelsLast(input);
  updateSignature(function);
  return true;
}

/// What a convolution's sums grow by, when each channel of its input grows by its offset.
std::vector<float> convolved(ConvOp op, const Stage &offsets) {
  Tensor weights = constantOf(op.getWeights());
  int64_t inputs = weights.channels();
  std::vector<float> sums(weights.size(0));
  for (auto [c, sum] : llvm::enumerate(sums)) {
    int64_t first = static_cast<int64_t>(c) / (weights.size(0) / op.getGroups()) * inputs;
    for (auto [i, weight] :
         llvm::enumerate(weights.slice(0, static_cast<int64_t>(c), 1).values<float>()))
      sum += weight * offsets.biasAt(first + static_cast<int64_t>(i) % inputs);
  }
  return sums;
}

/// Adds the offsets to the value again, for each of its users.
void restore(Value value, const Stage &offsets) {
  for (OpOperand &use : llvm::make_early_inc_range(value.getUses())) {
    Operation *user = use.getOwner();
    OpBuilder builder(user);
    GraphBuilder graph(builder, user->getLoc());
    if (auto conv = dyn_cast<ConvOp>(user)) {
      // The padding is then off by the offset too, which is less than a pixel's own rounding.
      builder.setInsertionPointAfter(conv);
      Value biased = graph.pointwise(conv, {.bias = convolved(conv, offsets)});
      conv.getResult().replaceAllUsesExcept(biased, biased.getDefiningOp());
    } else if (isa<ViewOp>(user) && offsets.isUniform()) {
      restore(user->getResult(0), offsets);
    } else {
      use.set(graph.pointwise(value, offsets));
    }
  }
}

struct FoldPixels : impl::FoldPixelsBase<FoldPixels> {
  using FoldPixelsBase::FoldPixelsBase;

  void fold(func::FuncOp function) {
    BlockArgument input = function.getArgument(0);
    if (isOnHost(input.getType()) || fixedEncodingOf(input))
      return;
    Encoding encoding{DType::U8};
    Stage offsets{.bias = {}};
    for (auto [step, black] : llvm::zip_equal(scale, bias)) {
      double zero = std::round(-black / step);
      if (zero < 0 || zero > UINT8_MAX)
        return;
      encoding.scales.push_back(step);
      encoding.zeros.push_back(static_cast<int32_t>(zero));
      // Less than this is the error of the preprocessing's floats.
      double offset = black + zero * step;
      offsets.bias.push_back(std::abs(offset) < step * 1e-3 ? 0 : static_cast<float>(offset));
    }
    if (!encoding.isUniform() && (!takeWithAxisLast(function, axisFromEnd) ||
                                  std::cmp_not_equal(channelsOf(input), scale.size())))
      return;
    fixEncoding(input, encoding);
    if (llvm::all_of(offsets.bias, [](float offset) { return offset == 0; }))
      return;
    function.setArgAttr(0, kOffset, DenseF32ArrayAttr::get(&getContext(), offsets.bias));
    restore(input, offsets);
  }

  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] { fold(getOperation()); })))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
