#include "dialects/npu/shuffles.h"

using namespace mlir;

namespace dx::npu {

static Operation *soleUserOf(Operation *op) {
  return op->hasOneUse() ? *op->user_begin() : nullptr;
}

static std::optional<Shuffle> shuffleBy(Operation *op) {
  auto transpose = dyn_cast_if_present<TransposeOp>(op);
  if (!transpose)
    return std::nullopt;
  auto split = transpose.getInput().getDefiningOp<ReshapeOp>();
  auto join = dyn_cast_if_present<ReshapeOp>(soleUserOf(transpose));
  if (!split || !join || !split->hasOneUse() || channelsOf(split.getInput()) != channelsOf(join))
    return std::nullopt;

  DimsRef shape = shapeOf(split);
  DimsRef order = transpose.getOrder();
  size_t kept = shape.size();
  while (kept > 0 && product(shape.drop_front(kept)) < channelsOf(join))
    --kept;
  if (shape.size() - kept < 2 || product(shape.drop_front(kept)) != channelsOf(join) ||
      !llvm::equal(order.take_front(kept), identityOrder(kept)))
    return std::nullopt;
  Dims numbers = llvm::to_vector(llvm::seq(channelsOf(join)));
  Dims onePixel(shape);
  std::fill_n(onePixel.begin(), kept, 1);
  Tensor moved = Tensor::of<int64_t>(numbers, onePixel).transpose(order).clone();
  return Shuffle{split.getInput(), join, Dims(DimsRef(moved.values<int64_t>()))};
}

std::optional<Shuffle> Shuffle::around(Operation *op) {
  if (!isa_and_present<ReshapeOp>(op))
    return shuffleBy(op);
  std::optional<Shuffle> ended = shuffleBy(op->getOperand(0).getDefiningOp());
  return ended ? ended : shuffleBy(soleUserOf(op));
}

std::pair<Value, std::optional<Dims>> channelSourceOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (std::optional<Shuffle> shuffle = Shuffle::around(op); shuffle && shuffle->result == value)
    return {shuffle->input, shuffle->channels};
  return {op->getOperand(0), sourceChannels(op)};
}

} // namespace dx::npu
