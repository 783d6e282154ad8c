#include "frontend/passes.h"
#include "frontend/rewriting.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_CHANNELSLAST
#include "frontend/passes.h.inc"

namespace {

/// Whether transposing a tensor of this shape would leave its elements where they are.
bool movesNothing(DimsRef shape, DimsRef order) {
  return isDense(transposed(Layout::rowMajor(shape), order));
}

/// Whether `value` can be had in this order without moving anything at run time.
bool isFreeIn(Value value, DimsRef order) {
  if (auto earlier = value.getDefiningOp<TransposeOp>())
    return movesNothing(shapeOf(earlier.getInput()), permuted(earlier.getOrder(), order));
  return value.getDefiningOp<ConstantOp>() || movesNothing(shapeOf(value), order);
}

/// Such a value in that order, with no transpose that could be moved down again.
Value takeIn(GraphBuilder &builder, Value value, DimsRef order) {
  if (value.getDefiningOp<ConstantOp>())
    return builder.transpose(value, order);
  auto earlier = value.getDefiningOp<TransposeOp>();
  return builder.reshape(earlier ? earlier.getInput() : value, permuted(shapeOf(value), order));
}

LogicalResult mergeTransposes(TransposeOp op, PatternRewriter &rewriter) {
  if (!isa_and_present<TransposeOp, ConstantOp>(op.getInput().getDefiningOp()))
    return rewriter.notifyMatchFailure(op, "there is nothing to merge with");
  return replace(rewriter, op, builderFor(rewriter, {op}).transpose(op.getInput(), op.getOrder()));
}

/// `op(transpose(x), transpose(y))` to `transpose(op(x, y))`.
struct SinkTranspose : OpInterfaceRewritePattern<Transposable> {
  using OpInterfaceRewritePattern::OpInterfaceRewritePattern;

  LogicalResult matchAndRewrite(Transposable op, PatternRewriter &rewriter) const override {
    if (!op.canTranspose())
      return rewriter.notifyMatchFailure(op, "it depends on which axis is last");
    for (Value operand : op->getOperands()) {
      auto transpose = operand.getDefiningOp<TransposeOp>();
      Dims undo = transpose ? inverseOrder(transpose.getOrder()) : Dims();
      if (transpose && llvm::all_of(op->getOperands(), [&](Value v) { return isFreeIn(v, undo); }))
        return sink(op, undo, rewriter);
    }
    return rewriter.notifyMatchFailure(op, "its operands do not share a transpose");
  }

  static LogicalResult sink(Transposable op, DimsRef undo, PatternRewriter &rewriter) {
    GraphBuilder builder = builderFor(rewriter, {op});
    auto operands = llvm::map_to_vector(
        op->getOperands(), [&](Value operand) { return takeIn(builder, operand, undo); });
    auto moved = cast<Transposable>(rewriter.clone(*op));
    moved->setOperands(operands);
    moved.transposeAttributes(undo);
    Value result = moved->getResult(0);
    result.setType(cast<ShapedType>(result.getType()).clone(permuted(shapeOf(result), undo)));
    return replace(rewriter, op, builder.transpose(result, inverseOrder(undo)));
  }
};

/// `conv(transpose(x))` to `transpose(conv(x))`, where that leaves less to move.
LogicalResult sinkThroughConv(ConvOp op, PatternRewriter &rewriter) {
  auto transpose = soleProducer<TransposeOp>(op.getInput());
  if (!transpose || transpose.getOrder().back() != 3)
    return rewriter.notifyMatchFailure(op, "it does not follow a transpose of pixels");
  if (op.getWindow() != Window() || shapeOf(op).drop_back() != shapeOf(transpose).drop_back() ||
      channelsOf(op) >= channelsOf(transpose))
    return rewriter.notifyMatchFailure(op, "it does not just shrink each pixel");
  Value sums = builderFor(rewriter, {op}).conv(transpose.getInput(), op.getWeights());
  sums.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return replace(rewriter, op, builderFor(rewriter, {op}).transpose(sums, transpose.getOrder()));
}

/// The order that sorts `keys`, largest first.
Dims descendingOrder(DimsRef keys) {
  Dims order = identityOrder(keys.size());
  std::ranges::stable_sort(order, std::greater(), [&](int64_t i) { return keys[i]; });
  return order;
}

/// `reshape(transpose(x))` to a reshape of `x` and then a transpose. Each new axis is some runs of
/// `x`; the axes stay in the order in which they lie in memory, and only runs that are out of order
/// within an axis move now. So a channel shuffle keeps its channels last.
LogicalResult sinkThroughReshape(ReshapeOp op, PatternRewriter &rewriter) {
  auto transpose = op.getInput().getDefiningOp<TransposeOp>();
  if (!transpose)
    return rewriter.notifyMatchFailure(op, "it does not follow a transpose");
  Value source = transpose.getInput();
  GraphBuilder builder = builderFor(rewriter, {op});
  auto axes = reshapedInRuns(transposed(Layout::rowMajor(shapeOf(source)), transpose.getOrder()),
                             shapeOf(op));
  if (!axes)
    return rewriter.notifyMatchFailure(op, "its axes cut across the transposed ones");

  // An axis of one element has no place in memory, so it stays where it is among the others.
  Dims innermost;
  for (const Layout &axis : *axes)
    innermost.push_back(axis.size() > 1     ? *llvm::min_element(axis.strides())
                        : innermost.empty() ? std::numeric_limits<int64_t>::max()
                                            : innermost.back());
  Dims stored = descendingOrder(innermost);
  if (movesNothing(shapeOf(op), stored))
    return movesNothing(shapeOf(source), transpose.getOrder())
               ? replace(rewriter, op, builder.reshape(source, shapeOf(op)))
               : rewriter.notifyMatchFailure(op, "no transpose would be left to move on");

  Layout runs = Layout::tuple(llvm::map_to_vector(stored, [&](int64_t i) { return (*axes)[i]; }));
  if (!isDense(runs)) {
    Dims inMemory = descendingOrder(runs.strides());
    source = builderFor(rewriter, {transpose})
                 .transpose(builder.reshape(source, permuted(runs.shape(), inMemory)),
                            inverseOrder(inMemory));
  }
  Value result = builder.reshape(source, permuted(shapeOf(op), stored));
  return replace(rewriter, op, builder.transpose(result, inverseOrder(stored)));
}

LogicalResult reshapeInPlaceOfTranspose(TransposeOp op, PatternRewriter &rewriter) {
  if (!movesNothing(shapeOf(op.getInput()), op.getOrder()))
    return rewriter.notifyMatchFailure(op, "it moves elements");
  return replace(rewriter, op, builderFor(rewriter, {op}).reshape(op.getInput(), shapeOf(op)));
}

/// Whether some op after `value`, past ops that can be transposed, wants channels last.
bool leadsToChannelsLast(Value value, DenseSet<Operation *> &seen) {
  return llvm::any_of(value.getUsers(), [&](Operation *user) {
    if (auto transpose = dyn_cast<TransposeOp>(user))
      return transpose.getOrder() == DimsRef(channelsLastOrder(shapeOf(value).size()));
    return isa<Transposable>(user) && seen.insert(user).second &&
           leadsToChannelsLast(user->getResult(0), seen);
  });
}

void takeInputsChannelsLast(func::FuncOp function) {
  for (BlockArgument input : function.getArguments()) {
    DenseSet<Operation *> seen;
    if (shapeOf(input).size() > 2 && !function.getArgAttr(input.getArgNumber(), kChannelsLast) &&
        leadsToChannelsLast(input, seen))
      takeChannelsLast(input);
  }
}

void giveOutputsChannelsLast(func::FuncOp function) {
  OpBuilder atEnd(function.front().getTerminator());
  for (OpOperand &output : function.front().getTerminator()->getOpOperands()) {
    Value value = output.get();
    size_t rank = shapeOf(value).size();
    if (rank < 3 || function.getResultAttr(output.getOperandNumber(), kChannelsLast))
      continue;
    Dims order = channelsLastOrder(rank);
    GraphBuilder builder(atEnd, value.getLoc());
    auto concat = soleProducer<ConcatOp>(value);
    auto moved = [&](Value part) { return builder.transpose(part, order); };
    // Side by side in the last axis, parts such as boxes and scores can keep their own scales.
    // A list with more rows than entries joins candidates, which are alike.
    bool joinsRows = rank == 3 && shapeOf(value)[1] > shapeOf(value)[2];
    if (concat && concat.getAxis() == 1 && !joinsRows)
      output.set(builder.concat(llvm::map_to_vector(concat.getParts(), moved), rank - 1));
    else if (value.getDefiningOp<TransposeOp>() && isFreeIn(value, order))
      output.set(takeIn(builder, value, order));
    else
      continue;
    function.setResultAttr(output.getOperandNumber(), kChannelsLast, atEnd.getUnitAttr());
  }
}

struct ChannelsLast : impl::ChannelsLastBase<ChannelsLast> {
  void runOnOperation() override {
    func::FuncOp function = getOperation();
    takeInputsChannelsLast(function);
    RewritePatternSet sinking(&getContext());
    sinking.add(mergeTransposes).add(mergeReshapes).add(sinkThroughReshape).add(sinkThroughConv);
    sinking.add<SinkTranspose>(&getContext());
    if (failed(rewriteGreedily(function, std::move(sinking))))
      return signalPassFailure();
    giveOutputsChannelsLast(function);
    updateSignature(function);

    RewritePatternSet tidying(&getContext());
    tidying.add(reshapeInPlaceOfTranspose).add(mergeReshapes);
    if (failed(rewriteGreedily(function, std::move(tidying))))
      return signalPassFailure();
    // A transpose that moved down several branches may have become several equal ones.
    IRRewriter rewriter(&getContext());
    eliminateCommonSubExpressions(rewriter, getAnalysis<DominanceInfo>(), function);
  }
};

} // namespace
} // namespace dx
