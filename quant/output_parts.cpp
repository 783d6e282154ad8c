#include "quant/encodings.h"
#include "quant/passes.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_SEPARATEPARTS
#include "quant/passes.h.inc"

/// Past the reshapes that keep its channels.
static Value beforeReshapes(Value value) {
  auto reshape = value.getDefiningOp<ReshapeOp>();
  return reshape && channelsOf(reshape.getInput()) == channelsOf(value)
             ? beforeReshapes(reshape.getInput())
             : value;
}

static std::vector<Range> rangesByChannel(Value value) {
  auto concat = beforeReshapes(value).getDefiningOp<ConcatOp>();
  if (!concat)
    return {static_cast<size_t>(channelsOf(value)), knownRange(value)};
  std::vector<Range> ranges(channelsOf(value));
  for (auto [part, box] : llvm::zip(concat.getParts(), concat.getBoxes()))
    for (auto [range, own] :
         llvm::zip(llvm::drop_begin(ranges, box.origin.back()), rangesByChannel(part)))
      range = range.with(own);
  return ranges;
}

/// Whether some part would be left with fewer than 12 of 16 bits.
static bool hasUnlikeParts(ConcatOp concat) {
  return llvm::any_of(concat.getParts(), [&](Value part) {
    return !constantOf(part) && knownRange(part).magnitude() * 16 < knownRange(concat).magnitude();
  });
}

namespace {

struct SeparateParts : impl::SeparatePartsBase<SeparateParts> {
  void runOnOperation() override {
    for (Value output : getOperation().front().getTerminator()->getOperands()) {
      auto concat = originOf(output).getDefiningOp<ConcatOp>();
      if (!concat || !concat->hasOneUse() || !output.hasOneUse() || !rangeOf(concat) ||
          fixedEncodingOf(concat))
        continue;
      std::vector<Range> ranges = rangesByChannel(concat);
      if (beforeReshapes(output) == concat && !llvm::all_equal(ranges))
        setChannelRanges(concat, ranges);
      else if (hasUnlikeParts(concat))
        setBits(concat, 32);
    }
  }
};

} // namespace
} // namespace dx
