#include "frontend/passes.h"
#include "frontend/rewriting.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_FUSE
#include "frontend/passes.h.inc"

namespace {

/// Formulas that use a term many times would otherwise grow exponentially in print.
constexpr int64_t kLongestFormula = 256;

Formula combined(Combine combine, const Formula &a, const Formula &b) {
  return Formula::call(nameOf(combine), {a, b});
}

/// Follows the stage's argument with `* scale + bias`.
void appendLine(Stage &stage, const Stage &line) {
  size_t channels =
      std::max({stage.scale.size(), stage.bias.size(), line.scale.size(), line.bias.size()});
  std::vector<float> scale;
  std::vector<float> bias;
  for (int64_t c = 0; std::cmp_less(c, channels); ++c) {
    scale.push_back(stage.scaleAt(c) * line.scaleAt(c));
    bias.push_back(stage.biasAt(c) * line.scaleAt(c) + line.biasAt(c));
  }
  stage.scale = scale;
  stage.bias = bias;
}

/// The one stage that does `inner` and then `outer`, if there is one.
std::optional<Stage> merged(Stage inner, const Stage &outer) {
  if (inner.addend && outer.addend)
    return std::nullopt;
  if (inner.function.isIdentity() && (!inner.addend || outer.scale.size() == 1)) {
    appendLine(inner, outer);
    inner.function = outer.function;
    inner.addendScale *= outer.scale[0];
    inner.addAfter = outer.addAfter;
  } else {
    bool addsBetween =
        inner.addAfter || (outer.addend && !outer.addAfter && !outer.function.isIdentity());
    if (addsBetween || !outer.isUniform())
      return std::nullopt;
    inner.function = outer.wholeFunction().of(inner.function);
    inner.addAfter = static_cast<bool>(outer.addend);
  }
  if (outer.addend) {
    inner.addend = outer.addend;
    inner.addendScale = outer.addendScale;
  }
  return inner.function.length() <= kLongestFormula ? std::optional(inner) : std::nullopt;
}

/// A stage on `input` that stands for `op`, and so is pinned as that was.
Value restaged(GraphBuilder builder, PointwiseOp op, Value input, const Stage &stage) {
  Value result = builder.pointwise(input, stage);
  result.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return result;
}

/// As in log(exp(x) + 1). No integers span the exponential, and the whole is not steep.
bool undoesExponential(PointwiseOp inner, PointwiseOp outer) {
  return !fixedEncodingOf(inner) && !rangeOf(inner) && inner.getFunction().calls("exp") &&
         outer.getFunction().endsIn("log");
}

LogicalResult mergeStages(PointwiseOp op, PatternRewriter &rewriter) {
  auto inner = soleProducer<PointwiseOp>(op.getInput());
  // A steep function may become several tables, which need the addend themselves.
  bool isOpen = inner && (!isPinned(inner) || undoesExponential(inner, op)) &&
                (!op.getAddend() || bitsOf(originOf(inner.getInput())) < 32);
  std::optional<Stage> stage = isOpen ? merged(Stage::of(inner), Stage::of(op)) : std::nullopt;
  if (!stage)
    return rewriter.notifyMatchFailure(op, "no stage before it can do its work too");
  return replace(rewriter, op,
                 restaged(builderFor(rewriter, {inner, op}), op, inner.getInput(), *stage));
}

LogicalResult straightenFunction(PointwiseOp op, PatternRewriter &rewriter) {
  Stage stage = Stage::of(op);
  auto line = stage.function.asLine();
  if (!line || stage.function.isIdentity())
    return rewriter.notifyMatchFailure(op, "its function is not a line");
  appendLine(stage, {.scale = {line->first}, .bias = {line->second}});
  stage.addendScale *= stage.addAfter ? 1 : line->first;
  stage.function = {};
  return replace(rewriter, op, restaged(builderFor(rewriter, {op}), op, op.getInput(), stage));
}

LogicalResult dropIdleStage(PointwiseOp op, PatternRewriter &rewriter) {
  if (isPinned(op) || !Stage::of(op).changesNothing())
    return rewriter.notifyMatchFailure(op, "it does something");
  return replace(rewriter, op, op.getInput());
}

LogicalResult foldScaleIntoWeights(PointwiseOp op, PatternRewriter &rewriter) {
  auto conv = soleProducer<ConvOp>(op.getInput());
  Stage stage = Stage::of(op);
  if (!conv || stage.scale == std::vector<float>{1})
    return rewriter.notifyMatchFailure(op, "it does not scale a convolution");
  Tensor weights = constantOf(conv.getWeights()).clone();
  for (int64_t c = 0; c < weights.size(0); ++c)
    for (float &weight : weights.slice(0, c, 1).values<float>())
      weight *= stage.scaleAt(c);
  rewriter.setInsertionPoint(conv);
  Value scaled = builderFor(rewriter, {conv}).constant(weights);
  rewriter.modifyOpInPlace(conv, [&] { conv.getWeightsMutable().assign(scaled); });
  rewriter.modifyOpInPlace(op, [&] { op.setScale({1}); });
  return success();
}

/// Whether a stage that takes `value`, and perhaps `adds` a tensor, costs no command of its own.
bool hasRoomForStage(Value value, bool adds) {
  if (value.hasOneUse() && isa_and_present<ReshapeOp, TransposeOp>(value.getDefiningOp()))
    return hasRoomForStage(value.getDefiningOp()->getOperand(0), adds);
  if (auto concat = soleProducer<ConcatOp>(value))
    return !adds && !isPinned(concat) &&
           llvm::all_of(concat.getParts(), [](Value part) { return hasRoomForStage(part, false); });
  auto stage = soleProducer<PointwiseOp>(value);
  if (!stage)
    return value.hasOneUse() && isAccumulator(value);
  return !isPinned(stage) && (!stage.getAddend() || (!adds && !stage.getAddAfter()));
}

/// The shape in which an addend broadcasts to `to` as it did to `from`, if there is one.
std::optional<Dims> reshapedAddend(DimsRef addend, DimsRef from, DimsRef to) {
  std::optional<Layout> layout = reshaped(broadcasted(Layout::rowMajor(addend), from), to);
  if (!layout)
    return std::nullopt;
  return Dims(llvm::map_range(layout->leaves(),
                              [](auto axis) { return axis.stride == 0 ? 1 : axis.size; }));
}

/// `stage(reshape(x))` to `reshape(stage(x))`, so that it can join the op that makes `x`.
LogicalResult hoistAboveReshape(PointwiseOp op, PatternRewriter &rewriter) {
  auto reshape = soleProducer<ReshapeOp>(op.getInput());
  if (!reshape || !hasRoomForStage(reshape, op.getAddend() != nullptr))
    return rewriter.notifyMatchFailure(op, "it would join nothing above a reshape");
  Value source = reshape.getInput();
  Stage stage = Stage::of(op);
  std::optional<Dims> added =
      stage.addend ? reshapedAddend(shapeOf(stage.addend), shapeOf(op), shapeOf(source)) : Dims();
  if ((!stage.isUniform() && channelsOf(source) % channelsOf(op) != 0) || !added)
    return rewriter.notifyMatchFailure(op, "it depends on the new shape");
  for (std::vector<float> *list : {&stage.scale, &stage.bias})
    for (size_t c = 0; list->size() > 1 && std::ssize(*list) < channelsOf(source); ++c)
      list->push_back((*list)[c]);
  GraphBuilder builder = builderFor(rewriter, {op});
  if (stage.addend)
    stage.addend = builder.reshape(stage.addend, *added);
  Value result = restaged(builder, op, source, stage);
  return replace(rewriter, op, builderFor(rewriter, {reshape}).reshape(result, shapeOf(op)));
}

LogicalResult hoistAboveTranspose(PointwiseOp op, PatternRewriter &rewriter) {
  auto transpose = soleProducer<TransposeOp>(op.getInput());
  if (!transpose || !hasRoomForStage(transpose, false) || op.getAddend())
    return rewriter.notifyMatchFailure(op, "it would join nothing above a transpose");
  if (!op.isUniform() && std::cmp_not_equal(transpose.getOrder().back() + 1, shapeOf(op).size()))
    return rewriter.notifyMatchFailure(op, "its channels move");
  Value result = restaged(builderFor(rewriter, {op}), op, transpose.getInput(), Stage::of(op));
  return replace(rewriter, op,
                 builderFor(rewriter, {transpose}).transpose(result, transpose.getOrder()));
}

/// `stage(concat(x, y))` to `concat(stage(x), stage(y))`, if each joins the op that makes its part.
LogicalResult hoistAboveConcat(PointwiseOp op, PatternRewriter &rewriter) {
  auto concat = soleProducer<ConcatOp>(op.getInput());
  if (!concat || op.getAddend() || isPinned(op) || rangeOf(op) || !hasRoomForStage(concat, false))
    return rewriter.notifyMatchFailure(op, "it would join nothing above a concatenation");
  SmallVector<Stage> stages;
  for (auto [part, box] : llvm::zip(concat.getParts(), concat.getBoxes())) {
    Stage &stage = stages.emplace_back(Stage::of(op));
    for (std::vector<float> *list : {&stage.scale, &stage.bias})
      if (list->size() > 1)
        *list = ArrayRef(*list).slice(box.origin.back(), box.shape.back()).vec();
    auto inner = part.getDefiningOp<PointwiseOp>();
    if (!op.isUniform() && !isAccumulator(part) && !(inner && merged(Stage::of(inner), stage)))
      return rewriter.notifyMatchFailure(op, "a part's stage has no room for its lists");
  }
  SmallVector<Value> parts;
  for (auto [part, stage] : llvm::zip(concat.getParts(), stages))
    parts.push_back(builderFor(rewriter, {op}).pointwise(part, stage));
  return replace(rewriter, op, builderFor(rewriter, {concat}).concat(parts, concat.getAxis()));
}

/// One value for all of `result`, or one for each of its channels, if `value` is such a constant.
std::vector<float> channelConstants(Value value, Value result) {
  Tensor tensor = constantOf(value);
  if (!tensor || !llvm::all_of(tensor.values<float>(), [](float x) { return !std::isnan(x); }))
    return {};
  if (llvm::all_equal(tensor.values<float>()))
    return {tensor.values<float>().front()};
  bool byChannel = tensor.size() == tensor.channels() && tensor.size() == channelsOf(result);
  // A mask stays a tensor, which calibration can make shallower.
  bool isMask = llvm::is_contained(tensor.values<float>(), 0) &&
                *llvm::min_element(tensor.values<float>()) < kMasked;
  return byChannel && !isMask ? tensor.toVector<float>() : std::vector<float>();
}

LogicalResult absorbConstant(BinaryOp op, PatternRewriter &rewriter) {
  bool onLeft = channelConstants(op.getRhs(), op).empty();
  std::vector<float> values = channelConstants(onLeft ? op.getLhs() : op.getRhs(), op);
  Combine combine = op.getCombine();
  bool bounds = combine == Combine::Min || combine == Combine::Max;
  if (values.empty() || isComparison(combine) || (bounds && values.size() > 1))
    return rewriter.notifyMatchFailure(op, "it has no constant that a stage can hold");
  Stage stage;
  if (bounds)
    stage.function = combined(combine, Formula(), values[0]);
  else
    (combine == Combine::Mul ? stage.scale : stage.bias) = values;
  if (combine == Combine::Sub)
    for (float &value : onLeft ? stage.scale : stage.bias)
      value = -value;
  GraphBuilder builder = builderFor(rewriter, {op});
  Value input = builder.broadcast(onLeft ? op.getRhs() : op.getLhs(), shapeOf(op));
  return replace(rewriter, op, builder.pointwise(input, stage));
}

/// A value as a function of an earlier one, through `stages`.
struct Derivation {
  Value source;
  Formula function;
  SmallVector<Operation *> stages;
};

SmallVector<Derivation> derivationsOf(Value value) {
  SmallVector<Derivation> found = {{value}};
  while (auto op = found.back().source.getDefiningOp<PointwiseOp>()) {
    if (op.getAddend() || !op.isUniform() || isPinned(op) || found.size() > 8)
      break;
    Derivation next{op.getInput(), found.back().function.of(Stage::of(op).wholeFunction()), {op}};
    next.stages.append(found.back().stages);
    found.push_back(next);
  }
  return found;
}

/// `f(x) * g(x)` and the like to one function of `x`.
LogicalResult joinFunctions(BinaryOp op, PatternRewriter &rewriter) {
  if (isComparison(op.getCombine()) ||
      (op.getLhs() == op.getRhs() && isPinned(originOf(op.getLhs()))))
    return rewriter.notifyMatchFailure(op, "a table would be too coarse");
  for (const Derivation &left : derivationsOf(op.getLhs()))
    for (const Derivation &right : derivationsOf(op.getRhs())) {
      if (left.source != right.source)
        continue;
      Formula function = combined(op.getCombine(), left.function, right.function);
      if (function.length() > kLongestFormula)
        continue;
      SmallVector<Operation *> ops = left.stages;
      ops.append(right.stages);
      ops.push_back(op);
      return replace(rewriter, op, builderFor(rewriter, ops).map(left.source, function));
    }
  return rewriter.notifyMatchFailure(op, "its operands are not functions of one tensor");
}

/// A sum of two tensors is a stage on one, with the other as its addend.
LogicalResult addInStage(BinaryOp op, PatternRewriter &rewriter) {
  if (op.getCombine() != Combine::Add && op.getCombine() != Combine::Sub)
    return rewriter.notifyMatchFailure(op, "it is not a sum");
  // The stage joins the operand that is ready last, so that the other need not wait for it.
  auto merit = [&](Value value) {
    return std::pair(shapeOf(value) == shapeOf(op), hasRoomForStage(value, true));
  };
  Operation *left = op.getLhs().getDefiningOp();
  Operation *right = op.getRhs().getDefiningOp();
  bool onRight = merit(op.getLhs()) != merit(op.getRhs())
                     ? merit(op.getRhs()) > merit(op.getLhs())
                     : left && right && left->isBeforeInBlock(right) && !isa<ConstantOp>(right);
  float sign = op.getCombine() == Combine::Sub ? -1 : 1;
  Stage stage{.scale = {onRight ? sign : 1},
              .addend = onRight ? op.getLhs() : op.getRhs(),
              .addendScale = onRight ? 1 : sign};
  GraphBuilder builder = builderFor(rewriter, {op});
  Value input = builder.broadcast(onRight ? op.getRhs() : op.getLhs(), shapeOf(op));
  return replace(rewriter, op, builder.pointwise(input, stage));
}

void giveAccumulatorsStages(func::FuncOp function) {
  for (auto op : llvm::to_vector(function.getOps<Accumulating>())) {
    Value sums = op->getResult(0);
    auto stage = sums.hasOneUse() ? dyn_cast<PointwiseOp>(*sums.user_begin()) : nullptr;
    if (!op.accumulates() || (stage && stage.getInput() == sums))
      continue;
    OpBuilder after(op->getNextNode());
    Value stored = GraphBuilder(after, op.getLoc()).pointwise(sums, {});
    sums.replaceAllUsesExcept(stored, stored.getDefiningOp());
  }
}

struct Fuse : impl::FuseBase<Fuse> {
  void runOnOperation() override {
    // Sums of two tensors wait, because `x + f(x)` is better as one function.
    for (bool sums : {false, true}) {
      RewritePatternSet patterns(&getContext());
      patterns.add(mergeStages).add(straightenFunction).add(dropIdleStage).add(mergeReshapes);
      patterns.add(hoistAboveReshape)
          .add(hoistAboveTranspose)
          .add(absorbConstant, 2)
          .add(joinFunctions, 2);
      if (sums)
        patterns.add(addInStage).add(foldScaleIntoWeights).add(hoistAboveConcat);
      if (failed(rewriteGreedily(getOperation(), std::move(patterns))))
        return signalPassFailure();
    }
    giveAccumulatorsStages(getOperation());
  }
};

} // namespace
} // namespace dx
