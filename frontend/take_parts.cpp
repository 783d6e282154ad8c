#include "frontend/passes.h"
#include "frontend/rewriting.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_TAKEPARTS
#include "frontend/passes.h.inc"

namespace {

/// Some neighbouring entries of one axis.
struct Span {
  size_t axis;
  int64_t first;
  int64_t count;
};

std::optional<Span> spanOf(SliceOp op) {
  std::optional<Span> span;
  for (auto [axis, size, whole] : llvm::enumerate(shapeOf(op), shapeOf(op.getInput()))) {
    if (size == whole)
      continue;
    if (span || (size > 1 && op.getSteps()[axis] != 1))
      return std::nullopt;
    span = {axis, op.getOrigin()[axis], size};
  }
  return span;
}

/// The parts that make up a span of the axis that they are joined on. None if it cuts one.
SmallVector<Value> partsIn(ConcatOp concat, Span span) {
  SmallVector<Value> parts;
  int64_t covered = 0;
  for (auto [part, box] : llvm::zip(concat.getParts(), concat.getBoxes())) {
    int64_t first = box.origin[span.axis] - span.first;
    if (first >= 0 && first + box.shape[span.axis] <= span.count) {
      parts.push_back(part);
      covered += box.shape[span.axis];
    }
  }
  return covered == span.count ? parts : SmallVector<Value>();
}

Span inInputOf(ReshapeOp reshape, Span span) {
  return {shapeOf(reshape.getInput()).size() - 1, span.first, span.count};
}

/// Whether the span is made of whole parts, and nothing else needs the tensors in between.
bool isMadeOfParts(Value value, Span span) {
  auto goesOn = [](Value inner, Span within) {
    return inner.hasOneUse() && isMadeOfParts(inner, within);
  };
  if (auto reshape = value.getDefiningOp<ReshapeOp>())
    return span.axis + 1 == shapeOf(value).size() &&
           channelsOf(reshape.getInput()) == channelsOf(value) &&
           goesOn(reshape.getInput(), inInputOf(reshape, span));
  auto concat = value.getDefiningOp<ConcatOp>();
  if (!concat || isPinned(concat))
    return false;
  return concat.getAxis() == span.axis
             ? !partsIn(concat, span).empty()
             : llvm::all_of(concat.getParts(), [&](Value part) { return goesOn(part, span); });
}

Value fromParts(Value value, Span span, PatternRewriter &rewriter) {
  GraphBuilder builder = builderFor(rewriter, {value.getDefiningOp()});
  if (auto reshape = value.getDefiningOp<ReshapeOp>())
    return builder.reshape(fromParts(reshape.getInput(), inInputOf(reshape, span), rewriter),
                           replaced(shapeOf(value), span.axis, span.count));
  auto concat = value.getDefiningOp<ConcatOp>();
  if (concat.getAxis() == span.axis)
    return builder.concat(partsIn(concat, span), span.axis);
  return builder.concat(
      llvm::map_to_vector(concat.getParts(),
                          [&](Value part) { return fromParts(part, span, rewriter); }),
      concat.getAxis());
}

bool takesParts(Operation *op) {
  auto slice = dyn_cast<SliceOp>(op);
  std::optional<Span> span = slice ? spanOf(slice) : std::nullopt;
  return span && isMadeOfParts(slice.getInput(), *span);
}

LogicalResult takeParts(SliceOp op, PatternRewriter &rewriter) {
  if (!takesParts(op))
    return rewriter.notifyMatchFailure(op, "it does not take whole parts of a concatenation");
  Span span = spanOf(op).value();
  auto concat = op.getInput().getDefiningOp<ConcatOp>();
  bool isOnePart = concat && concat.getAxis() == span.axis && partsIn(concat, span).size() == 1;
  if (!isOnePart && !llvm::all_of(op.getInput().getUsers(), takesParts))
    return rewriter.notifyMatchFailure(op, "the parts would be joined twice");
  return replace(rewriter, op, fromParts(op.getInput(), span, rewriter));
}

struct TakeParts : impl::TakePartsBase<TakeParts> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(takeParts);
    if (failed(rewriteGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
