#include "codegen/native/storage.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

/// So many layers may pass between a part and its concatenation, and it is still written in place.
static constexpr int64_t kLongestWait = 8;

Storage::Storage(func::FuncOp function, const Machine &machine) : machine_(machine) {
  int64_t position = 0;
  for (Operation &op : function.front())
    positions_[&op] = position += isa<Accumulating>(op) ? 1 : 0;
}

Placement Storage::add(DType type, DimsRef shape, Origin origin) {
  int64_t columns = shape.empty() ? 1 : shape.back();
  bool constant = origin.value != nullptr;
  buffers_.push_back({product(shape) / columns, columns, type, constant, constant});
  origins_.push_back(origin);
  return {buffers_.size() - 1, 0, type, Layout::rowMajor(shape)};
}

Placement Storage::of(Value value) {
  if (auto found = placements_.find(value); found != placements_.end())
    return found->second;
  auto constant = value.getDefiningOp<ConstantOp>();
  std::optional<Placement> placement =
      constant || comesFromHost(value) || value.getDefiningOp<KernelOp>() ? std::nullopt
                                                                          : placeInConcat(value);
  if (!placement)
    placement = add(npu::dtypeOf(value), shapeOf(value),
                    {value.getLoc(), constant ? constant.getValue() : nullptr});
  return placements_[value] = *placement;
}

/// Whether the operands of a concatenation, from `use` on, are slices that make up `value` again.
static bool rejoins(OpOperand &use, Value value) {
  auto concat = cast<ConcatOp>(use.getOwner());
  size_t axis = concat.getAxis();
  Dims origin(shapeOf(value).size(), 0);
  for (Value part : concat.getParts().drop_front(use.getOperandNumber())) {
    auto slice = part.getDefiningOp<SliceOp>();
    if (!slice || slice.getInput() != value || slice.getOrigin() != DimsRef(origin) ||
        *llvm::max_element(slice.getSteps()) > 1)
      return false;
    origin[axis] += shapeOf(part)[axis];
    if (DimsRef(replaced(shapeOf(part), axis, origin[axis])) == shapeOf(value))
      return true;
  }
  return false;
}

std::optional<Placement> Storage::placeInConcat(Value value) {
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    std::optional<Placement> place;
    if (isa<ConcatOp>(user)) {
      place = placeFrom(use, value);
    } else if (isa<SliceOp>(user)) {
      for (OpOperand &next : user->getUses())
        if (!place && isa<ConcatOp>(next.getOwner()) && rejoins(next, value))
          place = placeFrom(next, value);
    } else if (isa<ReshapeOp>(user) && channelsOf(user->getResult(0)) == channelsOf(value)) {
      place = placeInConcat(user->getResult(0));
      std::optional<Layout> layout = place ? reshaped(place->layout, shapeOf(value)) : std::nullopt;
      place = layout ? std::optional(place.value().with(*layout)) : std::nullopt;
    }
    if (place)
      return place;
  }
  return std::nullopt;
}

std::optional<Placement> Storage::placeFrom(OpOperand &use, Value value) {
  auto concat = cast<ConcatOp>(use.getOwner());
  Placement place =
      of(concat).slice({concat.getBoxes()[use.getOperandNumber()].origin, Dims(shapeOf(value))});
  // Some channels of a tensor hold the SRAM of all of them. For a long wait a copy is cheaper.
  int64_t sram = machine_.cores * machine_.sramBytes;
  bool wastes = !isDense(place.layout) && buffers_[place.buffer].bytes() > sram / 8 &&
                place.layout.size() * bytesOf(place.type) < sram / 2;
  if (wastes && positions_.lookup(concat) - positions_.lookup(value.getDefiningOp()) > kLongestWait)
    return std::nullopt;
  return place;
}

} // namespace dx
