// The pass npu-to-atom: writes out each layer's tiles as loads, commands and stores.
#include "codegen/native/lowering.h"
#include "codegen/passes.h"
#include "dialects/diagnostics.h"
#include "support/parallel.h"

using namespace mlir;

namespace dx {

#define GEN_PASS_DEF_NPUTOATOM
#include "codegen/passes.h.inc"

namespace {

/// Builds atom ops, and each buffer of DRAM where it is first used.
class AtomBuilder {
public:
  AtomBuilder(MLIRContext *context, Block &block, ArrayRef<Lowering::Buffer> buffers)
      : builder(context), buffers_(buffers), values_(buffers.size()) {
    builder.setInsertionPointToEnd(&block);
  }

  Value view(Location location, Value buffer, const Placement &placement) {
    return builder.create<atom::ViewOp>(location, builder.getType<atom::ViewType>(), buffer,
                                        placement.offset * bytesOf(placement.type), placement.type,
                                        placement.layout);
  }

  Value allocate(Location location, int64_t bytes, IntegerAttr core) {
    return builder.create<atom::AllocOp>(location, builder.getType<atom::BufferType>(), bytes, core,
                                         nullptr);
  }

  Value dramView(Location location, const Placement &placement) {
    const Lowering::Buffer &buffer = buffers_[placement.buffer];
    Value &value = values_[placement.buffer];
    if (!value && buffer.value)
      value = builder.create<atom::ConstantOp>(buffer.location, builder.getType<atom::BufferType>(),
                                               buffer.value, nullptr);
    else if (!value)
      value = allocate(buffer.location, buffer.bytes, nullptr);
    return view(location, value, placement);
  }

  template <class Op>
  void addPorts(Location location, const Lowering::Places &places, TypeRange types,
                ArrayAttr attributes) {
    for (auto [i, place, type] : llvm::enumerate(places, types))
      builder.create<Op>(
          location, place ? dramView(location, *place) : nullptr, cast<RankedTensorType>(type),
          attributes ? cast<DictionaryAttr>(attributes[i]) : builder.getDictionaryAttr({}));
  }

  void callHost(const Lowering::HostCall &call) {
    Location location = call.op->getLoc();
    SmallVector<Value> views;
    for (const std::optional<Placement> &place : call.places)
      if (place)
        views.push_back(dramView(location, *place));
    builder.create<atom::HostOp>(location, views, npu::hostGraphOf(call.op).SerializeAsString());
  }

  OpBuilder builder;

private:
  ArrayRef<Lowering::Buffer> buffers_;
  std::vector<Value> values_;
};

/// One core's share of a layer.
class CoreEmitter {
public:
  CoreEmitter(AtomBuilder &atoms, const Layer &layer, const Tiling &tiling, int core)
      : atoms_(atoms), layer_(layer), nest_(layer.nest), tiling_(tiling), core_(core),
        rings_(tiling.buffers.size()) {}

  void emit(const Box &tile) {
    Command command = layer_.commandFor(tile);
    command.core = core_;
    std::array<Value, kSlots> buffers;
    // Constants come last in a layer's inputs. They are loaded first, as they wait for no layer.
    for (size_t i = nest_.inputs.size(); i-- > 0;)
      if (command.find(layer_.slots[i]))
        buffers.at(static_cast<size_t>(layer_.slots[i])) = load(i, tile);
    if (nest_.onlyMoves) {
      Layout loaded = Layout::rowMajor(nest_.inputs[0].boxFor(tile).shape);
      return store(rings_[0].current(), tile, broadcasted(loaded, nest_.output.boxFor(tile).shape));
    }

    if (command.raw && !partial_)
      partial_ = allocate(nest_.output, nest_.partialType.value());
    Value output = command.raw ? partial_ : next(rings_.size() - 1, nest_.output);
    buffers[static_cast<size_t>(Slot::Partial)] = partial_;
    buffers[static_cast<size_t>(Slot::Output)] = output;
    atom::Views views;
    for (const Operand &operand : command.operands) {
      auto slot = static_cast<size_t>(operand.slot);
      views.at(slot) =
          operand.cores == 0
              ? atoms_.dramView(
                    layer_.location,
                    layer_.table->home.slice(layer_.table->boxFor(tile)).with(operand.layout))
              : atoms_.view(layer_.location, buffers.at(slot),
                            {.type = operand.type, .layout = operand.layout});
    }
    atom::createCommand(atoms_.builder, layer_.location, command, views);
    if (!command.raw)
      store(output, tile, Layout::rowMajor(nest_.output.boxFor(tile).shape));
  }

private:
  /// A stream's buffers, which take turns.
  struct Ring {
    SmallVector<Value, 2> buffers;
    size_t turns = 0;
    Box held;

    Value current() const { return buffers[(turns - 1) % buffers.size()]; }
  };

  Value allocate(const Stream &stream, DType type) {
    int64_t bytes = product(stream.largestShape(tiling_.tile)) * bytesOf(type);
    return atoms_.allocate(layer_.location, bytes, atoms_.builder.getI32IntegerAttr(core_));
  }

  Value next(size_t index, const Stream &stream) {
    Ring &ring = rings_[index];
    if (std::ssize(ring.buffers) < tiling_.buffers[index])
      ring.buffers.push_back(allocate(stream, stream.home.type));
    ++ring.turns;
    return ring.current();
  }

  /// The buffer that holds what the tile needs of an input. It may be there from the tile before.
  Value load(size_t index, const Box &tile) {
    const Stream &stream = nest_.inputs[index];
    Box box = stream.boxFor(tile);
    if (rings_[index].turns > 0 && rings_[index].held == box)
      return rings_[index].current();
    rings_[index].held = box;
    Value buffer = next(index, stream);
    for (const auto &[dram, sram] : transfersFor(stream, box, stream.layoutInSram(box.shape))) {
      Value from = atoms_.dramView(layer_.location, dram);
      dma(Engine::Load, from, atoms_.view(layer_.location, buffer, sram));
    }
    return buffer;
  }

  void store(Value buffer, const Box &tile, const Layout &layout) {
    for (const auto &[dram, sram] : transfersFor(nest_.output, nest_.output.boxFor(tile), layout)) {
      Value from = atoms_.view(layer_.location, buffer, sram);
      dma(Engine::Store, from, atoms_.dramView(layer_.location, dram));
    }
  }

  void dma(Engine engine, Value from, Value to) {
    atoms_.builder.create<atom::DmaOp>(layer_.location, engine, from, to, core_);
  }

  AtomBuilder &atoms_;
  const Layer &layer_;
  const Nest &nest_;
  const Tiling &tiling_;
  int core_;
  /// For each input, and then the output.
  std::vector<Ring> rings_;
  Value partial_;
};

void emitLayer(AtomBuilder &atoms, const Layer &layer, const Tiling &tiling, const Target &target) {
  for (auto [core, tiles] : llvm::enumerate(distribute(layer.nest, tiling, target.cores()))) {
    CoreEmitter emitter(atoms, layer, tiling, static_cast<int>(core));
    for (const Box &tile : tiles)
      emitter.emit(tile);
  }
}

void emitFunction(func::FuncOp function, const Target &target) {
  Lowering lowering(function, target);
  ArrayRef<Layer> layers = lowering.layers();
  std::vector<Tiling> tilings(layers.size());
  parallelFor(std::ssize(layers), [&](int64_t i, int) {
    tilings[i] = atNode(layers[i].op, [&] { return layers[i].chooseTiling(target); });
  });

  Region body;
  AtomBuilder atoms(function.getContext(), body.emplaceBlock(), lowering.buffers());
  Location location = function.getLoc();
  atoms.addPorts<atom::InputOp>(location, lowering.inputs(), function.getArgumentTypes(),
                                function.getArgAttrsAttr());
  ArrayRef<Lowering::HostCall> calls = lowering.hostCalls();
  for (size_t i = 0; i <= layers.size(); ++i) {
    while (!calls.empty() && calls.front().layersBefore == i)
      atoms.callHost(calls.consume_front());
    if (i < layers.size())
      emitLayer(atoms, layers[i], tilings[i], target);
  }
  atoms.addPorts<atom::OutputOp>(location, lowering.outputs(), function.getResultTypes(),
                                 function.getResAttrsAttr());
  atoms.builder.create<func::ReturnOp>(location);

  function.getBody().takeBody(body);
  function.removeArgAttrsAttr();
  function.removeResAttrsAttr();
  npu::updateSignature(function);
}

struct NpuToAtom : impl::NpuToAtomBase<NpuToAtom> {
  using NpuToAtomBase::NpuToAtomBase;

  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(),
                               [&] { emitFunction(getOperation(), loadTarget(target)); })))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
