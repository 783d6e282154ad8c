#include "quant/output_parts.h"

#include "quant/encodings.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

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

void separateOutputParts(func::FuncOp function) {
  for (Value output : function.front().getTerminator()->getOperands()) {
    Value joined = beforeReshapes(output);
    if (!joined.getDefiningOp<ConcatOp>() || !joined.hasOneUse() || !output.hasOneUse())
      continue;
    std::vector<float> low;
    std::vector<float> high;
    for (Range range : rangesByChannel(joined)) {
      low.push_back(static_cast<float>(range.low));
      high.push_back(static_cast<float>(range.high));
    }
    if (!llvm::all_equal(low) || !llvm::all_equal(high))
      setRanges(joined, low, high);
  }
}

} // namespace dx
