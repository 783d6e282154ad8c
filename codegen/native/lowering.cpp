#include "codegen/native/lowering.h"

#include "dialects/diagnostics.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

/// The output stage that runs in the same commands as `op`.
static RescaleOp fusedStageOf(Operation *op) {
  auto stage = isa_and_present<Accumulating>(op) && op->hasOneUse()
                   ? dyn_cast<RescaleOp>(*op->user_begin())
                   : nullptr;
  return stage && stage.getInput().getDefiningOp() == op ? stage : nullptr;
}

Lowering::Lowering(func::FuncOp function, const Target &target) : target_(target), op_(function) {
  for (BlockArgument input : function.getArguments())
    if (!isQuantized(input) && !isOnHost(input.getType()))
      throw Error("code generation takes integers", "", "run npu-quantize first");
  inputs_ = placesForHost(function.getArguments());
  for (Operation &op : function.front().without_terminator())
    if (!isa<ConstantOp>(op) && !fusedStageOf(&op))
      atNode(&op, [&] { lower(&op); });
  stage_ = nullptr;
  outputs_ = placesForHost(function.front().getTerminator()->getOperands());
}

Lowering::Places Lowering::placesForHost(ValueRange values) {
  Places places(values.size());
  for (auto [value, place] : llvm::zip(values, places)) {
    if (isOnHost(value.getType()))
      continue;
    op_ = value.getDefiningOp() ? value.getDefiningOp() : op_;
    Placement placement = placementOf(value);
    bool inPlace = isDense(placement.layout) && !buffers_[placement.buffer].value;
    place = inPlace ? placement : copyOf(placement);
  }
  return places;
}

void Lowering::callHost(HostOp op) {
  Places places = placesForHost(op.getInputs());
  llvm::append_range(places, placesForHost(op.getOutputs()));
  hostCalls_.push_back({op, std::move(places), layers_.size()});
}

void Lowering::lower(Operation *op) {
  // An op with a stage is lowered at the stage, whose addend may have come after the op.
  stage_ = dyn_cast<RescaleOp>(op);
  Operation *producer = stage_ ? stage_.getInput().getDefiningOp() : nullptr;
  op_ = fusedStageOf(producer) ? producer : op;
  if (isAccumulator(op->getResult(0)))
    throw Error("its accumulators have no output stage of their own");
  requireInterface<Lowerable>(op_, "code generation").lower(*this);
}

Placement Lowering::addBuffer(DType type, DimsRef shape, ElementsAttr value) {
  buffers_.push_back({product(shape) * bytesOf(type), value, op_->getLoc()});
  return {buffers_.size() - 1, 0, type, Layout::rowMajor(shape)};
}

Placement Lowering::placementOf(Value value) {
  if (auto found = placements_.find(value); found != placements_.end())
    return found->second;
  auto constant = value.getDefiningOp<ConstantOp>();
  auto use =
      llvm::find_if(value.getUses(), [](OpOperand &use) { return isa<ConcatOp>(use.getOwner()); });
  Placement placement;
  if (use == value.use_end() || constant || comesFromHost(value)) {
    placement =
        addBuffer(npu::dtypeOf(value), shapeOf(value), constant ? constant.getValue() : nullptr);
  } else {
    auto concat = cast<ConcatOp>(use->getOwner());
    placement = placementOf(concat).slice(concat.getBoxes()[use->getOperandNumber()]);
  }
  return placements_[value] = placement;
}

Layer &Lowering::addLayer(Command command) {
  SmallVector<Location, 2> locations = {op_->getLoc(), stage_ ? stage_.getLoc() : op_->getLoc()};
  if (stage_)
    command.stage = stage_.getSettings();
  return layers_.emplace_back(op_, FusedLoc::get(op_->getContext(), locations), std::move(command));
}

/// A stream with a loop for each axis, but for those along which it is broadcast.
static Stream followingLoops(const Placement &placement) {
  Stream stream{placement};
  Dims shape = placement.layout.shape();
  for (auto [axis, size] : llvm::enumerate(shape)) {
    size = placement.layout.stride(axis) == 0 ? 1 : size;
    stream.axes.push_back({size > 1 ? std::optional(axis) : std::nullopt});
  }
  stream.home.layout = cropped(placement.layout, shape);
  return stream;
}

/// A loop for each axis. A command has four axes, so any in front of those go one by one.
static void setLoops(Nest &nest, DimsRef shape, int64_t lanes) {
  for (auto [axis, size] : llvm::enumerate(shape)) {
    Loop &loop = nest.loops.emplace_back(Loop{size, axis + 1 == shape.size() ? lanes : 1});
    if (axis + Operand::kRank < shape.size())
      loop.largestTile = 1;
  }
  nest.firstChannelLoop = shape.size() - 1;
}

void Lowering::move(const Placement &from, const Placement &to) {
  if (from.buffer == to.buffer && from.offset == to.offset &&
      reshaped(from.layout, to.layout.shape()) == reshaped(to.layout, to.layout.shape()))
    return;
  Placement source = from;
  Placement destination = to;
  coalesceTogether({&source.layout, &destination.layout});
  // If the source's runs lie along another axis, the vector engine transposes them.
  Dims order = identityOrder(source.layout.rank());
  auto *runs = llvm::find_if(order, [&](int64_t axis) { return source.layout.stride(axis) == 1; });
  bool transposes = runs < order.end() - 1 && !llvm::is_contained(source.layout.strides(), 0);
  if (transposes)
    std::rotate(runs, runs + 1, order.end() - 1);

  Layer &layer = addLayer({.engine = Engine::Vector, .opcode = Opcode::Transpose});
  // A move is no part of the op's arithmetic, so it has no output stage.
  layer.command.stage = {};
  layer.nest.onlyMoves = !transposes;
  layer.addInput(Slot::Input, followingLoops(source.with(transposed(source.layout, order))));
  layer.nest.inputs[0].keepsOrder = transposes;
  layer.nest.output = followingLoops(destination.with(transposed(destination.layout, order)));
  setLoops(layer.nest, layer.nest.output.home.layout.shape(), target_.vector_lanes());
  if (transposes)
    layer.nest.loops.end()[-2].granule = target_.vector_lanes();
}

Placement Lowering::copyOf(const Placement &from) {
  Placement copy = addBuffer(from.type, from.layout.shape());
  move(from, copy);
  return copy;
}

Placement Lowering::constant(const Tensor &tensor) {
  return addBuffer(tensor.type(), tensor.shape(), attributeOf(op_->getContext(), tensor));
}

void Lowering::addZeroPoints(Layer &layer, Value input, AxisMap channels) {
  Encoding encoding = Encoding::of(input);
  if (llvm::all_equal(encoding.zeros)) {
    layer.command.inputZero = encoding.zeros[0];
    return;
  }
  layer.addInput(Slot::ZeroPoints, {constant(Tensor::of<int32_t>(encoding.zeros)), {channels}});
}

Placement Lowering::result() { return placementOf((stage_ ? stage_ : op_)->getResult(0)); }

std::optional<Placement> Lowering::addend() {
  if (!stage_ || !stage_.getAddend())
    return std::nullopt;
  Placement placement = placementOf(stage_.getAddend());
  return placement.with(broadcasted(placement.layout, shapeOf(stage_)));
}

void Lowering::finish(Layer &layer, Stream output, std::optional<Placement> addend) {
  if (addend) {
    Stream stream = followingLoops(*addend);
    for (auto [map, followed] : llvm::zip_equal(stream.axes, output.axes))
      map = map.loop ? followed : AxisMap();
    layer.addInput(Slot::Addend, stream);
  }
  auto addList = [&](Slot slot, Value list) {
    if (!list)
      return;
    Stream stream{placementOf(list), SmallVector<AxisMap, 5>(shapeOf(list).size())};
    if (slot != Slot::Table && shapeOf(list)[0] > 1)
      stream.axes[0] = output.axes.back();
    layer.addInput(slot, stream);
  };
  if (stage_) {
    addList(Slot::Scale, stage_.getScale());
    addList(Slot::AddendScale, stage_.getAddendScale());
    addList(Slot::Table, stage_.getTable());
    addList(Slot::OutputScale, stage_.getOutputScale());
  }
  layer.nest.output = std::move(output);
}

/// Merges the axes before the channels where all the views allow it, and moves the axes that the
/// first view repeats, which are to be reduced, to just before the channels.
static void simplifyAxes(MutableArrayRef<Placement> views) {
  size_t outer = views[0].layout.rank() - 1;
  Dims order = identityOrder(outer);
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return views[0].layout.stride(axis) != 0; });
  auto pixels = llvm::map_to_vector(
      views, [&](const Placement &view) { return transposed(view.layout, order); });
  coalesceTogether(llvm::to_vector(llvm::make_pointer_range(pixels)));
  for (auto [view, merged] : llvm::zip(views, pixels)) {
    SmallVector<Layout, 2> axes = merged.modes();
    axes.push_back(view.layout.modes().back());
    view.layout = Layout::tuple(axes);
  }
}

void Lowering::addElementwise(Command command, ArrayRef<Placement> inputs, DimsRef shape) {
  SmallVector<Placement> views = {result()};
  views.append(inputs.begin(), inputs.end());
  if (addend())
    views.push_back(addend().value());
  for (Placement &view : views)
    view.layout = broadcasted(view.layout, withRank(shape, shape.size() + 1));
  simplifyAxes(views);

  Layer &layer = addLayer(std::move(command));
  Stream output = followingLoops(views[0]);
  for (size_t i = 0; i < inputs.size(); ++i) {
    Stream input = followingLoops(views[i + 1]);
    if (layer.command.opcode == Opcode::Reduce)
      input = {views[i + 1], output.axes};
    layer.addInput(std::array{Slot::Input, Slot::Other, Slot::Addend}.at(i), input);
  }
  setLoops(layer.nest, output.home.layout.shape(), target_.vector_lanes());
  finish(layer, output, addend() ? std::optional(views.back()) : std::nullopt);
}

} // namespace dx
