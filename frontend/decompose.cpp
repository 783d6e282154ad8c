#include "frontend/passes.h"
#include "frontend/rewriting.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_DECOMPOSE
#include "frontend/passes.h.inc"

namespace {

/// This many values of 32 bits fill a quarter of the smallest built-in SRAM.
constexpr int64_t kLongestReduction = 4096;
/// Sums of 32 bits along a shorter axis would be hardly smaller than their bytes.
constexpr int64_t kShortestFirstAxis = 16;
/// This many products of any two bytes fit an accumulator.
constexpr int64_t kLongestProduct = 1 << 15;
/// Exporters spell it in many ways, all of them below this.
constexpr float kMinusInfinity = -1e30F;

Dims paddingAfter(PadOp op) {
  Dims after(shapeOf(op));
  for (auto [size, inner, before] : llvm::zip(after, shapeOf(op.getInput()), op.getOrigin()))
    size -= inner + before;
  return after;
}

/// Whether the op's own padding acts as this value does.
bool padsWith(Operation *op, float value) {
  auto pool = dyn_cast<PoolOp>(op);
  if (pool && pool.getCombine() == Combine::Max)
    return value <= kMinusInfinity;
  return value == 0 && (pool ? pool.accumulates() : isa<ConvOp>(op));
}

/// Has the op's convolutions and pools generate the padding themselves.
LogicalResult foldPadIntoWindows(PadOp op, PatternRewriter &rewriter) {
  DimsRef before = op.getOrigin();
  Dims after = paddingAfter(op);
  if (before.size() != 4 || before[0] + after[0] + before[3] + after[3])
    return rewriter.notifyMatchFailure(op, "it pads more than an image's rows and columns");
  auto user = llvm::find_if(op->getUsers(), [&](Operation *candidate) {
    return padsWith(candidate, op.getValue().convertToFloat());
  });
  if (user == op->user_end())
    return rewriter.notifyMatchFailure(op, "no user pads with its value");
  Operation *windows = *user;
  Dims pads = {before[1], before[2], after[1], after[2]};
  if (auto own = windows->getAttrOfType<DenseI64ArrayAttr>("pads"))
    llvm::transform(pads, pads.begin(), [&, i = 0](int64_t pad) mutable { return pad + own[i++]; });
  rewriter.modifyOpInPlace(windows, [&] {
    windows->setOperand(0, op.getInput());
    windows->setAttr("pads", rewriter.getDenseI64ArrayAttr(pads));
  });
  return success();
}

LogicalResult padByConcatenation(PadOp op, PatternRewriter &rewriter) {
  GraphBuilder builder = builderFor(rewriter, {op});
  Value result = op.getInput();
  for (auto [axis, before, after] : llvm::enumerate(op.getOrigin(), paddingAfter(op))) {
    SmallVector<Value> parts = {result};
    auto addBorder = [&](int64_t width, Value *where) {
      Dims shape(shapeOf(result));
      shape[axis] = width;
      if (width > 0)
        parts.insert(where, builder.constant(
                                Tensor::filled(DType::F32, shape, op.getValue().convertToFloat())));
    };
    addBorder(before, parts.begin());
    addBorder(after, parts.end());
    result = builder.concat(parts, axis);
  }
  return replace(rewriter, op, result);
}

/// The product that alone reads the value, with the same rows, as its first operand.
MatMulOp productOfRows(Value value) {
  Operation *user = value.hasOneUse() ? *value.user_begin() : nullptr;
  if (isa_and_present<ReshapeOp>(user) && channelsOf(user->getResult(0)) == channelsOf(value))
    return productOfRows(user->getResult(0));
  auto product = dyn_cast_if_present<MatMulOp>(user);
  return product && product.getLhs() == value ? product : nullptr;
}

/// Attention divides after its product. Each row's terms reach 1 and so fill 8 bits, where its
/// weights might all be below one step. The result is also smaller than the weights.
LogicalResult divideAfter(MatMulOp product, Value terms, Value inverse, PatternRewriter &rewriter) {
  rewriter.setInsertionPoint(product);
  GraphBuilder builder = builderFor(rewriter, {product});
  DimsRef shape = shapeOf(product.getLhs());
  Value sums = builder.matmul(builder.reshape(terms, shape), product.getRhs());
  return replace(rewriter, product,
                 builder.mul(builder.pin(builder.pointwise(sums, {}), 16),
                             builder.reshape(inverse, replaced(shape, 2, 1))));
}

LogicalResult decomposeSoftmax(SoftmaxOp op, PatternRewriter &rewriter) {
  GraphBuilder builder = builderFor(rewriter, {op});
  auto axis = static_cast<int64_t>(op.getAxis());
  auto length = static_cast<float>(shapeOf(op)[axis]);
  if (length == 1)
    return replace(rewriter, op, builder.constant(Tensor::filled(DType::F32, shapeOf(op), 1)));
  Value logits = builder.widen(op.getInput(), 16);
  Stage exponential{.function = call("exp", min(Formula(), 0)),
                    .addend = builder.reduce(Combine::Max, logits, {axis}),
                    .addendScale = -1};
  Value terms = builder.pointwise(logits, exponential);
  setRange(terms, 0, 1);
  Value sum = builder.pin(builder.pointwise(builder.reduce(Combine::Add, terms, {axis}), {}), 32,
                          {{1, length}});
  Value inverse = builder.pin(builder.map(sum, 1 / clamp(Formula(), 1, length)), 32, {{0, 1}});
  if (MatMulOp product = op.getAxis() + 1 == shapeOf(op).size() ? productOfRows(op) : nullptr)
    return divideAfter(product, terms, inverse, rewriter);
  setBits(terms, 16);
  // Along a vocabulary, most results would be less than one step of 16 bits.
  int bits = length > kLongestReduction ? 32 : 16;
  return replace(rewriter, op,
                 builder.pin(builder.pointwise(builder.mul(terms, inverse), {}), bits, {{0, 1}}));
}

/// A variance or a norm. Its squares would lose the small values in a table, or in few bits.
LogicalResult widenSumOfSquares(ReduceOp op, PatternRewriter &rewriter) {
  auto squares = op.getInput().getDefiningOp<BinaryOp>();
  if (op.getCombine() != Combine::Add || !squares || squares.getCombine() != Combine::Mul ||
      squares.getLhs() != squares.getRhs())
    return rewriter.notifyMatchFailure(op, "it does not add squares");
  GraphBuilder builder = builderFor(rewriter, {squares});
  Value values = builder.widen(squares.getLhs(), 16);
  Value wide = builder.widen(builder.mul(values, values), 32);
  rewriter.modifyOpInPlace(op, [&] { op.getInputMutable().assign(wide); });
  return success();
}

/// `x - mean(x)`, as a norm starts. What is left may be far smaller than `x`.
LogicalResult widenCentring(BinaryOp op, PatternRewriter &rewriter) {
  Value mean = op.getRhs();
  while (isa_and_present<PointwiseOp, ReshapeOp>(mean.getDefiningOp()) && !isPinned(mean))
    mean = mean.getDefiningOp()->getOperand(0);
  auto sum = mean.getDefiningOp<ReduceOp>();
  if (op.getCombine() != Combine::Sub || !sum || sum.getCombine() != Combine::Add ||
      sum.getInput() != op.getLhs() || mean == op.getRhs())
    return rewriter.notifyMatchFailure(op, "it does not take away a mean");
  GraphBuilder builder = builderFor(rewriter, {op});
  Value values = builder.widen(op.getLhs(), 16);
  return replace(rewriter, op,
                 builder.sub(values, builder.pin(builder.pointwise(op.getRhs(), {}), 32)));
}

/// An inner axis, so that the first step of a long reduction needs only one row at a time. It must
/// be long enough to shrink the tensor, and is not the channels, which are read side by side.
int64_t firstAxisOf(ReduceOp op) {
  DimsRef shape = shapeOf(op.getInput());
  Dims axes = op.getAxes();
  for (int64_t axis : llvm::reverse(axes))
    if (axis + 1 < std::ssize(shape) && shape[axis] >= kShortestFirstAxis)
      return axis;
  return axes[0];
}

LogicalResult splitLongReduction(ReduceOp op, PatternRewriter &rewriter) {
  if (op.getCount() <= kLongestReduction || !isFold(op.getCombine()))
    return rewriter.notifyMatchFailure(op, "it is short enough");
  GraphBuilder builder = builderFor(rewriter, {op});
  Value input = op.getInput();
  int64_t axis = firstAxisOf(op);
  int64_t length = shapeOf(input)[axis];
  SmallVector<Value> parts;
  for (int64_t first = 0; first < length; first += kLongestReduction) {
    Value piece = builder.slice(input, axis, first, std::min(kLongestReduction, length - first));
    Value part = builder.reduce(op.getCombine(), piece, axis);
    parts.push_back(op.accumulates() ? builder.pin(builder.pointwise(part, {}), 32) : part);
  }
  Value joined = builder.concat(parts, axis);
  if (op.accumulates())
    builder.pin(joined, 32);
  return replace(rewriter, op, builder.reduce(op.getCombine(), joined, op.getAxes()));
}

LogicalResult splitLongProduct(MatMulOp op, PatternRewriter &rewriter) {
  int64_t depth = channelsOf(op.getLhs());
  if (depth <= kLongestProduct)
    return rewriter.notifyMatchFailure(op, "it is short enough");
  GraphBuilder builder = builderFor(rewriter, {op});
  Value sum;
  for (int64_t first = 0; first < depth; first += kLongestProduct) {
    int64_t count = std::min(kLongestProduct, depth - first);
    Value lhs = builder.slice(op.getLhs(), 2, first, count);
    Value part = builder.matmul(lhs, builder.slice(op.getRhs(), 1, first, count));
    sum = builder.pointwise(part, {.addend = sum ? builder.pin(sum, 32) : nullptr});
  }
  return replace(rewriter, op, sum);
}

struct Decompose : impl::DecomposeBase<Decompose> {
  void runOnOperation() override {
    // Norms are recognised before their sums are cut.
    RewritePatternSet norms(&getContext());
    norms.add(widenSumOfSquares).add(widenCentring);
    RewritePatternSet patterns(&getContext());
    patterns.add(foldPadIntoWindows, /*benefit=*/2).add(padByConcatenation);
    patterns.add(decomposeSoftmax).add(splitLongReduction).add(splitLongProduct);
    if (failed(rewriteGreedily(getOperation(), std::move(norms))) ||
        failed(rewriteGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
