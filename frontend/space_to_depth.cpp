#include "frontend/passes.h"
#include "frontend/rewriting.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_FOLDSPACETODEPTH
#include "frontend/passes.h.inc"

namespace {

/// No exporter takes more ops than this, one after another, to spell it.
constexpr int kLongestChain = 8;

bool onlyMoves(Value value) {
  return isa_and_present<ViewOp, ConcatOp>(value.getDefiningOp()) && !isPinned(value);
}

/// What `value` would hold if `source` held `numbers`. Absent if it depends on anything else.
Tensor moved(const Tensor &numbers, Value source, Value value, int depth = kLongestChain) {
  if (value == source)
    return numbers;
  if (depth == 0 || !onlyMoves(value))
    return {};
  SmallVector<Tensor> operands;
  for (Value operand : value.getDefiningOp()->getOperands())
    if (!operands.emplace_back(moved(numbers, source, operand, depth - 1)))
      return {};
  if (auto concat = value.getDefiningOp<ConcatOp>())
    return concatenate(operands, concat.getAxis());
  Tensor input = operands[0].dense();
  auto [layout, offset] = value.getDefiningOp<ViewOp>().view(input.layout()).value();
  return input.view(layout, offset);
}

/// An image whose pixels are blocks of a larger one.
struct Blocks {
  Window::Pair size;
  /// For each channel, its row, column and channel in the block.
  std::vector<std::array<int64_t, 3>> places;
};

/// How `image` is made of `source`, which has its channels last when transposed by `order`.
std::optional<Blocks> blocksOf(Value image, Value source, DimsRef order) {
  DimsRef small = shapeOf(image);
  Dims large = permuted(shapeOf(source), order);
  Blocks blocks{{large[1] / small[1], large[2] / small[2]}};
  auto [rows, columns] = blocks.size;
  // A flattened tensor, or attention's heads side by side, would fit these shapes too.
  if (std::min(rows, columns) < 2 || small[1] * small[2] == 1)
    return std::nullopt;
  if (product(large) > INT32_MAX || small[3] != rows * columns * large[3] ||
      large != Dims{small[0], rows * small[1], columns * small[2], large[3]})
    return std::nullopt;
  Tensor numbers(DType::I32, large);
  std::iota(numbers.values<int32_t>().begin(), numbers.values<int32_t>().end(), 0);
  Tensor found = moved(numbers.transpose(inverseOrder(order)), source, image);
  if (!found)
    return std::nullopt;

  found = found.dense();
  DenseSet<int64_t> seen;
  for (int64_t channel = 0; channel < small[3]; ++channel) {
    int64_t first = found.data<int32_t>()[channel];
    int64_t row = first / large[3] / large[2];
    int64_t column = first / large[3] % large[2];
    if (row >= rows || column >= columns || !seen.insert(first).second)
      return std::nullopt;
    Box box{{0, row, column, first % large[3]}, replaced(small, 3, 1)};
    if (numbers.slice(box, {1, rows, columns, 1}).dense().bytes() !=
        found.slice(3, channel, 1).dense().bytes())
      return std::nullopt;
    blocks.places.push_back({row, column, first % large[3]});
  }
  return blocks;
}

Value convolveBlocks(GraphBuilder builder, ConvOp op, Value image, const Blocks &blocks) {
  Tensor old = constantOf(op.getWeights());
  Window window = op.getWindow();
  Window::Pair padAfter;
  for (int axis : {0, 1}) {
    window.kernel[axis] *= blocks.size[axis];
    window.stride[axis] *= blocks.size[axis];
    window.padBefore[axis] *= blocks.size[axis];
    padAfter[axis] = op.getPads()[axis + 2] * blocks.size[axis];
  }
  Tensor weights(DType::F32, {old.size(0), window.kernel[0], window.kernel[1], channelsOf(image)});
  for (auto [channel, place] : llvm::enumerate(blocks.places)) {
    Box box{{0, place[0], place[1], place[2]}, replaced(old.shape(), 3, 1)};
    weights.slice(box, {1, blocks.size[0], blocks.size[1], 1})
        .assign(old.slice(3, static_cast<int64_t>(channel), 1));
  }
  Value sums = builder.conv(image, builder.constant(weights), window, padAfter);
  sums.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  return sums;
}

LogicalResult foldSpaceToDepth(ConvOp op, PatternRewriter &rewriter) {
  if (op.getGroups() != 1 || op.getWindow().dilation != Window::Pair{1, 1})
    return rewriter.notifyMatchFailure(op, "its taps would not be neighbours");
  Value source = op.getInput();
  for (int depth = 0; depth < kLongestChain && onlyMoves(source); ++depth) {
    // If others read the blocks too, they would have to be made all the same.
    if (!source.hasOneUse() && product(shapeOf(source)) == product(shapeOf(op.getInput())))
      break;
    source = source.getDefiningOp()->getOperand(0);
    if (shapeOf(source).size() != 4 || (depth == 0 && op.getInput().getDefiningOp<TransposeOp>()))
      continue;
    for (const Dims &order : {channelsLastOrder(4), identityOrder(4)})
      if (std::optional<Blocks> blocks = blocksOf(op.getInput(), source, order)) {
        GraphBuilder builder = builderFor(rewriter, {op});
        return replace(rewriter, op,
                       convolveBlocks(builder, op, builder.transpose(source, order), *blocks));
      }
  }
  return rewriter.notifyMatchFailure(op, "its pixels are not blocks of one image");
}

struct FoldSpaceToDepth : impl::FoldSpaceToDepthBase<FoldSpaceToDepth> {
  void runOnOperation() override {
    RewritePatternSet patterns(&getContext());
    patterns.add(foldSpaceToDepth);
    if (failed(rewriteGreedily(getOperation(), std::move(patterns))))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
