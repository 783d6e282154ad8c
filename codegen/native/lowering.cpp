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

Lowering::Lowering(func::FuncOp function, const Target &target, const Machine &machine)
    : target_(target), machine_(machine), storage_(function, machine), op_(function) {
  for (BlockArgument input : function.getArguments())
    if (!isQuantized(input) && !isOnHost(input.getType()))
      throw Error("code generation takes integers", "", "run npu-quantize first");
  inputs_ = placesForHost(function.getArguments());
  for (Operation &op : function.front().without_terminator())
    if (!isa<ConstantOp>(op) && !fusedStageOf(&op))
      atNode(&op, [&] { lower(&op); });
  stage_ = nullptr;
  outputs_ = placesForHost(function.front().getTerminator()->getOperands());
  keepSramFreeForKernels();
}

Lowering::Places Lowering::placesForHost(ValueRange values, bool forKernel) {
  Places places(values.size());
  for (auto [value, place] : llvm::zip(values, places)) {
    if (isOnHost(value.getType()))
      continue;
    op_ = value.getDefiningOp() ? value.getDefiningOp() : op_;
    Placement placement = placementOf(value);
    // The host has no constants, and a kernel reads them where they are.
    bool inPlace = isDense(placement.layout) &&
                   (forKernel || !storage_.buffers()[placement.buffer].constant) &&
                   !isWrittenInShortRuns(placement.buffer);
    place = inPlace ? placement : copyOf(placement);
    storage_.keepInDram(place->buffer);
  }
  return places;
}

/// Such runs would waste much of their bursts, so they are better put together in SRAM.
bool Lowering::isWrittenInShortRuns(size_t buffer) const {
  return llvm::any_of(layers_, [&](const Layer &layer) {
    const Placement &output = layer.nest.output.home;
    return output.buffer == buffer && !isDense(output.layout) &&
           Runs(output.layout).length * bytesOf(output.type) < 4 * target_.dram_burst_bytes();
  });
}

void Lowering::call(Operation *op) {
  Places places = placesForHost(op->getOperands(), isa<KernelOp>(op));
  llvm::append_range(places, placesForHost(op->getResults()));
  calls_.push_back({op, std::move(places)});
}

/// What layers use both before and after a kernel waits in DRAM.
void Lowering::keepSramFreeForKernels() {
  DenseMap<size_t, int> firstPhases;
  for (const Layer &layer : layers_)
    for (const Stream *stream : layer.nest.streams()) {
      int first = firstPhases.try_emplace(stream->home.buffer, layer.nest.phase).first->second;
      if (llvm::any_of(ArrayRef(calls_).slice(first, layer.nest.phase - first),
                       [](const Call &between) { return isa<KernelOp>(between.op); }))
        storage_.keepInDram(stream->home.buffer);
    }
}

void Lowering::lower(Operation *op) {
  // An op with a stage is lowered at the stage, whose addend may have come after the op.
  stage_ = dyn_cast<RescaleOp>(op);
  Operation *producer = stage_ ? stage_.getInput().getDefiningOp() : nullptr;
  op_ = fusedStageOf(producer) ? producer : op;
  if (isAccumulator(op->getResult(0)))
    throw Error("its accumulators have no output stage of their own");
  requireInterface<Lowerable>(op_, "code generation").lower(*this);
  // Any layers before the last only prepare its operands.
  if (auto sum = dyn_cast<Accumulating>(op_); sum && sum.getMacs() > 0)
    layers_.back().macs = sum.getMacs();
}

Layer &Lowering::addLayer(Command command) {
  SmallVector<Location, 2> locations = {op_->getLoc(), stage_ ? stage_.getLoc() : op_->getLoc()};
  if (stage_)
    command.stage = stage_.getSettings();

  Nest nest{.id = layers_.size(),
            .name = describeOp(op_),
            .phase = static_cast<int>(calls_.size()),
            .engine = command.engine};
  return layers_.emplace_back(FusedLoc::get(op_->getContext(), locations), std::move(command),
                              std::move(nest));
}

void Lowering::move(const Placement &from, const Placement &to) {
  if (from.buffer == to.buffer && from.offset == to.offset &&
      reshaped(from.layout, to.layout.shape()) == reshaped(to.layout, to.layout.shape()))
    return;
  addMove(Engine::Vector, chooseMove(from, to, target_), to.layout.shape());
}

void Lowering::addMove(Engine engine, const Move &move, DimsRef shape) {
  Layer &layer = addLayer({.engine = engine, .opcode = move.opcode});
  // A move is no part of the op's arithmetic, so it has no output stage.
  layer.command.stage = {};
  layer.addInput(Slot::Input, followingLoops(move.from));
  layer.nest.inputs[0].keepsOrder = true;
  layer.nest.output = followingLoops(move.to);
  setLoops(layer.nest, move.opcode, shape, target_.vector_lanes());
}

Placement Lowering::copyOf(const Placement &from) {
  Placement copy = scratch(from.type, from.layout.shape());
  move(from, copy);
  return copy;
}

void Lowering::makeDense(Value value) {
  Placement copy = copyOf(placementOf(value));
  denseCopies_[value] = copy;
}

Placement Lowering::bestCopyOf(Value value) {
  auto found = denseCopies_.find(value);
  return found == denseCopies_.end() ? placementOf(value) : found->second;
}

Placement Lowering::constant(const Tensor &tensor) {
  return storage_.add(tensor.type(), tensor.shape(),
                      {op_->getLoc(), attributeOf(op_->getContext(), tensor)});
}

static Tensor repeat(const Tensor &tensor, int64_t times) {
  return concatenate(std::vector(times, tensor), 0);
}

Placement Lowering::repeated(Value constant, int64_t times) {
  return times == 1 ? placementOf(constant) : this->constant(repeat(constantOf(constant), times));
}

void Lowering::addZeroPoints(Layer &layer, Value input, AxisMap channels, int64_t pixels) {
  Encoding encoding = Encoding::of(input);
  if (llvm::all_equal(encoding.zeros)) {
    layer.command.inputZero = encoding.zeros[0];
    return;
  }
  layer.addInput(Slot::ZeroPoints,
                 {constant(repeat(Tensor::of<int32_t>(encoding.zeros), pixels)), {channels}});
}

Placement Lowering::result() { return placementOf(resultValue()); }

void Lowering::makeResultDense() {
  alias(resultValue(), scratch(npu::dtypeOf(resultValue()), shapeOf(resultValue())));
}

void Lowering::makeAddendDense() { makeDense(stage_.getAddend()); }

std::optional<Placement> Lowering::addend() {
  if (!stage_ || !stage_.getAddend())
    return std::nullopt;
  Placement placement = bestCopyOf(stage_.getAddend());
  return placement.with(broadcasted(placement.layout, shapeOf(stage_)));
}

void Lowering::finish(Layer &layer, Stream output, std::optional<Placement> addend,
                      int64_t pixels) {
  if (addend) {
    Stream stream = followingLoops(*addend);
    for (auto [map, followed] : llvm::zip_equal(stream.axes, output.axes))
      map = map.loop ? followed : AxisMap();
    layer.addInput(Slot::Addend, stream);
  }
  auto addList = [&](Slot slot, Value list) {
    if (!list)
      return;
    bool byChannel = slot != Slot::Table && shapeOf(list)[0] > 1;
    Stream stream{repeated(list, byChannel ? pixels : 1),
                  SmallVector<AxisMap, 5>(shapeOf(list).size())};
    if (byChannel && layer.pixelsAtOnce == 1)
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
  finish(layer, output, addend() ? std::optional(views.back()) : std::nullopt);
  setLoops(layer.nest, layer.command.opcode, shapeOf(resultValue()), target_.vector_lanes());
}

} // namespace dx
