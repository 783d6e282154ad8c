// The pass npu-to-atom: lowers a function to layers, has them scheduled, and writes out the steps.
#include "codegen/native/inlining.h"
#include "codegen/native/lowering.h"
#include "codegen/passes.h"
#include "codegen/schedule/solver.h"
#include "dialects/diagnostics.h"

using namespace mlir;

namespace dx {

#define GEN_PASS_DEF_NPUTOATOM
#include "codegen/passes.h.inc"

namespace {

using Site = Schedule::Site;

/// Builds atom ops, and each buffer where it is first used. With several frames, each core repeats
/// the schedule on a frame of its own.
class Emitter {
public:
  Emitter(MLIRContext *context, Block &block, const Lowering &lowering, const Schedule &schedule)
      : builder_(context), lowering_(lowering), schedule_(schedule),
        frames_(lowering.machine().frames) {
    builder_.setInsertionPointToEnd(&block);
  }

  void emit(func::FuncOp function) {
    Location location = function.getLoc();
    addPorts<atom::InputOp>(location, lowering_.inputs(), function.getArgumentTypes(),
                            function.getArgAttrsAttr());
    ArrayRef<Schedule::Step> steps = schedule_.steps;
    for (size_t phase = 0; phase <= lowering_.calls().size(); ++phase) {
      if (phase > 0)
        addCall(lowering_.calls()[phase - 1]);
      while (!steps.empty() && std::cmp_equal(steps.front().phase, phase))
        addStep(steps.consume_front());
    }
    addPorts<atom::OutputOp>(location, lowering_.outputs(), function.getResultTypes(),
                             function.getResAttrsAttr());
    builder_.create<func::ReturnOp>(location);
  }

private:
  bool isConstant(const Site &site) const {
    return site.inDram && lowering_.storage().buffers()[site.view.buffer].constant;
  }

  /// A buffer in DRAM holds its frames one after another.
  int64_t frameBytes(size_t buffer) const {
    int64_t bytes = lowering_.storage().buffers()[buffer].bytes();
    return frames_ == 1 ? bytes : roundUp(bytes, kAlignment);
  }

  Value dramBuffer(size_t index) {
    Value &buffer = dram_[index];
    const Storage::Origin &origin = lowering_.storage().originOf(index);
    auto type = builder_.getType<atom::BufferType>();
    if (!buffer && origin.value)
      buffer = builder_.create<atom::ConstantOp>(origin.location, type, origin.value, nullptr);
    else if (!buffer)
      buffer = builder_.create<atom::AllocOp>(origin.location, type, frames_ * frameBytes(index),
                                              nullptr, nullptr);
    return buffer;
  }

  Value sramBuffer(Location location, size_t index, int core) {
    Value &buffer = sram_[{index, core}];
    const Schedule::Region &region = schedule_.regions[index];
    if (overwritten_.contains(buffer))
      throw std::logic_error("a region of SRAM is in use across a kernel");
    if (!buffer)
      buffer = builder_.create<atom::AllocOp>(location, builder_.getType<atom::BufferType>(),
                                              region.bytes, builder_.getI32IntegerAttr(core),
                                              builder_.getI64IntegerAttr(region.address));
    return buffer;
  }

  Value view(Location location, Value buffer, int64_t offset, DType type, const Layout &layout) {
    return builder_.create<atom::ViewOp>(location, builder_.getType<atom::ViewType>(), buffer,
                                         offset, type, layout);
  }

  Value portView(Location location, const Placement &place, int frame = 0) {
    int64_t skipped =
        lowering_.storage().buffers()[place.buffer].constant ? 0 : frame * frameBytes(place.buffer);
    return view(location, dramBuffer(place.buffer), skipped + place.offset * bytesOf(place.type),
                place.type, place.layout);
  }

  template <class Op>
  void addPorts(Location location, const Lowering::Places &places, TypeRange types,
                ArrayAttr attributes) {
    for (auto [i, place, type] : llvm::enumerate(places, types))
      builder_.create<Op>(
          location, place ? portView(location, *place) : nullptr, cast<RankedTensorType>(type),
          attributes ? cast<DictionaryAttr>(attributes[i]) : builder_.getDictionaryAttr({}));
  }

  SmallVector<Value> portViews(const Lowering::Call &call, int frame) {
    SmallVector<Value> views;
    for (const std::optional<Placement> &place : call.places)
      if (place)
        views.push_back(portView(call.op->getLoc(), *place, frame));
    return views;
  }

  /// The host takes all frames itself. A kernel has all the cores, so it takes one after another.
  void addCall(const Lowering::Call &call) {
    if (auto host = dyn_cast<npu::HostOp>(call.op)) {
      builder_.create<atom::HostOp>(host.getLoc(), portViews(call, 0),
                                    npu::hostGraphOf(host).SerializeAsString());
      return;
    }
    for (int frame = 0; frame < frames_; ++frame)
      inlineKernel(builder_, cast<npu::KernelOp>(call.op), portViews(call, frame), frame == 0);
    overwritten_.insert_range(llvm::make_second_range(sram_));
  }

  /// An operand whose address counts from the start of its site. In SRAM it is that of `core`.
  Value operandView(Location location, const Operand &operand, const Site &site, int core,
                    int frame) {
    size_t index = site.view.buffer;
    int64_t skipped = site.inDram && !isConstant(site) ? frame * frameBytes(index) : 0;
    return view(location, site.inDram ? dramBuffer(index) : sramBuffer(location, index, core),
                operand.address + skipped, operand.type, operand.layout);
  }

  void addStep(const Schedule::Step &step) {
    const Layer &layer = lowering_.layers()[step.layer];
    if (step.tile) {
      for (const Command &command : layer.commandsFor(*step.tile, step.sites, lowering_.target()))
        for (int frame = 0; frame < frames_; ++frame)
          addComputation(layer, step, command, frame);
      return;
    }
    const Site &from = step.sites[0].value();
    for (const Command &command : commandsFor(step.engine, from, step.sites[1].value()))
      for (int frame = 0; frame < (isConstant(from) ? 1 : frames_); ++frame)
        addCopy(layer.location, step, command, frame);
  }

  void addComputation(const Layer &layer, const Schedule::Step &step, Command command, int frame) {
    command.core = step.core + frame;
    std::array<const Site *, kSlots> sites{};
    for (auto [position, site] : llvm::enumerate(step.sites))
      sites.at(static_cast<size_t>(layer.slotAt(position))) = site ? &*site : nullptr;
    if (command.raw)
      sites[static_cast<size_t>(Slot::Output)] = &step.sites.back().value();
    atom::Views views;
    for (const Operand &operand : command.operands) {
      auto slot = static_cast<size_t>(operand.slot);
      views.at(slot) = operandView(layer.location, operand, *sites.at(slot), command.core, frame);
    }
    Operation *op = atom::createCommand(builder_, layer.location, command, views);
    if (layer.macs > 0 && counted_.insert(&layer).second)
      op->setDiscardableAttr(atom::kMacs, builder_.getI64IntegerAttr(layer.macs));
  }

  void addCopy(Location location, const Schedule::Step &step, Command command, int frame) {
    const Site &from = step.sites[0].value();
    const Site &to = step.sites[1].value();
    command.core = step.core + frame;
    Value input = operandView(location, command.at(Slot::Input), from, command.core, frame);
    uint32_t cores = to.inDram ? 1 : schedule_.regions[to.view.buffer].cores << frame;
    // One load of a constant serves all the frames.
    if (frames_ > 1 && isConstant(from))
      cores = (1U << frames_) - 1;
    SmallVector<Value> outputs;
    for (; cores != 0; cores &= cores - 1)
      outputs.push_back(
          operandView(location, command.at(Slot::Output), to, std::countr_zero(cores), frame));
    if (isDma(command.engine)) {
      builder_.create<atom::DmaOp>(location, command.engine, input, outputs, command.core);
      return;
    }
    atom::Views views = {input};
    views[static_cast<size_t>(Slot::Output)] = outputs[0];
    atom::createCommand(builder_, location, command, views);
  }

  OpBuilder builder_;
  const Lowering &lowering_;
  const Schedule &schedule_;
  int64_t frames_;
  DenseSet<const Layer *> counted_;
  DenseMap<size_t, Value> dram_;
  /// By region and core.
  DenseMap<std::pair<size_t, int>, Value> sram_;
  /// Those of them that were in use before a kernel.
  DenseSet<Value> overwritten_;
};

void emitFunction(func::FuncOp function, const Target &target, bool throughput, bool greedy) {
  Machine machine = machineOf(target, throughput);
  Lowering lowering(function, target, machine);
  NativeCosts costs(lowering.layers(), target);
  Problem problem{machine, &costs, lowering.storage().buffers()};
  for (const Layer &layer : lowering.layers())
    problem.layers.push_back(layer.nest);
  Schedule schedule = solve(problem, greedy);
  checkSchedule(problem, schedule);

  Region body;
  Emitter(function.getContext(), body.emplaceBlock(), lowering, schedule).emit(function);
  function.getBody().takeBody(body);
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  npu::updateSignature(function);
  if (machine.frames > 1)
    function->setAttr(atom::kFrames, Builder(function).getI64IntegerAttr(machine.frames));
}

struct NpuToAtom : impl::NpuToAtomBase<NpuToAtom> {
  using NpuToAtomBase::NpuToAtomBase;

  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] {
          emitFunction(getOperation(), loadTarget(target), throughput, greedy);
        })))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
