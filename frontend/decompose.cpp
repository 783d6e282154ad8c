#include "frontend/passes.h"
#include "frontend/rewriting.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_DECOMPOSE
#include "frontend/passes.h.inc"

namespace {

/// This many values of 32 bits fill a quarter of the smallest built-in SRAM.
constexpr int64_t kLongestReduction = 4096;
/// This many products of any two bytes fit an accumulator.
constexpr int64_t kLongestProduct = 1 << 15;
/// One table follows 1/x to about 0.02% over this ratio of inputs.
constexpr double kTableRatio = 16;
/// Exporters spell it in many ways, all of them below this.
constexpr float kMinusInfinity = -1e30F;
/// A logit this far below the others of its row adds nothing to a softmax.
constexpr float kMaskDepth = 512;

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

/// 1/x for x from 1 to `largest`. Knots lie evenly, so one table would be coarse near 1. Instead
/// each table covers a part of the range, and adds its share to the result of the one above it.
Value reciprocal(GraphBuilder &builder, Value input, double largest) {
  int tables = std::max(1, static_cast<int>(std::ceil(std::log(largest) / std::log(kTableRatio))));
  Value result;
  for (int i = tables; i > 0; --i) {
    double low = std::pow(largest, static_cast<double>(i - 1) / tables);
    double high = std::pow(largest, static_cast<double>(i) / tables);
    Formula share = 1 / clamp(Formula(), low, high) - (result ? 1 / high : 0);
    result = builder.pin(
        builder.pointwise(input, {.function = share, .addend = result, .addAfter = true}), 16,
        {{0, 1 / low}});
  }
  return result;
}

/// Each row of `mask` along `axis`, less its largest value, and no deeper than kMaskDepth.
Tensor shallowMask(const Tensor &mask, size_t axis) {
  Dims order = identityOrder(mask.rank());
  std::swap(order[axis], order.back());
  Tensor rows = mask.transpose(order).clone();
  for (auto rest = rows.values<float>(); !rest.empty(); rest = rest.drop_front(rows.channels())) {
    MutableArrayRef<float> row = rest.take_front(rows.channels());
    float largest = *llvm::max_element(row);
    for (float &value : row)
      value = value == largest ? 0 : std::max(value - largest, -kMaskDepth);
  }
  return rows.transpose(order);
}

/// The softmax's input. A constant mask in it would take the whole range, so it is made no deeper
/// than it needs to be, and the sum gets 16 bits.
Value logitsOf(SoftmaxOp op, PatternRewriter &rewriter) {
  auto sum = op.getInput().getDefiningOp<BinaryOp>();
  if (!sum || sum.getCombine() != Combine::Add)
    return op.getInput();
  for (int side : {0, 1}) {
    Tensor mask = constantOf(sum->getOperand(side));
    if (!mask || !(*llvm::min_element(mask.values<float>()) < -kMaskDepth))
      continue;
    GraphBuilder builder = builderFor(rewriter, {sum});
    Value scores = builder.broadcast(sum->getOperand(1 - side), shapeOf(op));
    Stage masking{.addend = builder.constant(shallowMask(mask, op.getAxis()))};
    return builder.pin(builder.pointwise(scores, masking), 16);
  }
  return op.getInput();
}

LogicalResult decomposeSoftmax(SoftmaxOp op, PatternRewriter &rewriter) {
  GraphBuilder builder = builderFor(rewriter, {op});
  auto axis = static_cast<int64_t>(op.getAxis());
  auto length = static_cast<float>(shapeOf(op)[axis]);
  if (length == 1)
    return replace(rewriter, op, builder.constant(Tensor::filled(DType::F32, shapeOf(op), 1)));
  Value logits = logitsOf(op, rewriter);
  Stage exponential{.function = Formula::call("exp", {min(Formula(), 0)}),
                    .addend = builder.reduce(Combine::Max, logits, {axis}),
                    .addendScale = -1};
  Value terms = builder.pin(builder.pointwise(logits, exponential), 16, {{0, 1}});
  Value sum = builder.pointwise(builder.reduce(Combine::Add, terms, {axis}), {});
  Value inverse = reciprocal(builder, builder.pin(sum, 32, {{0, length}}), length);
  return replace(rewriter, op, builder.mul(terms, inverse));
}

LogicalResult splitLongReduction(ReduceOp op, PatternRewriter &rewriter) {
  if (op.getCount() <= kLongestReduction)
    return rewriter.notifyMatchFailure(op, "it is short enough");
  GraphBuilder builder = builderFor(rewriter, {op});
  Value input = op.getInput();
  Dims axes;
  for (auto [axis, from, to] : llvm::enumerate(shapeOf(input), shapeOf(op)))
    if (from != to)
      axes.push_back(static_cast<int64_t>(axis));

  int64_t length = shapeOf(input)[axes[0]];
  SmallVector<Value> parts;
  for (int64_t first = 0; first < length; first += kLongestReduction) {
    Value piece = builder.slice(input, axes[0], first, std::min(kLongestReduction, length - first));
    Value part = builder.reduce(op.getCombine(), piece, axes[0]);
    parts.push_back(op.accumulates() ? builder.pin(builder.pointwise(part, {}), 32) : part);
  }
  Value joined = builder.concat(parts, axes[0]);
  if (op.accumulates())
    builder.pin(joined, 32);
  return replace(rewriter, op, builder.reduce(op.getCombine(), joined, axes));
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
    RewritePatternSet patterns(&getContext());
    patterns.add(foldPadIntoWindows, /*benefit=*/2).add(padByConcatenation);
    patterns.add(decomposeSoftmax).add(splitLongReduction).add(splitLongProduct);
    if (failed(rewriteGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
