#include "codegen/native/layer.h"

#include "targets/cost.h"

namespace dx {
namespace {

/// A typical command changes about this many registers.
constexpr int64_t kWritesPerCommand = 10;

Layout lastFourAxes(const Layout &layout) {
  Layout wide =
      broadcasted(layout, withRank(layout.shape(), std::max(layout.rank(), Operand::kRank)));
  return {DimsRef(wide.shape()).take_back(Operand::kRank),
          DimsRef(wide.strides()).take_back(Operand::kRank)};
}

class NativeCosts : public CostModel {
public:
  NativeCosts(const Layer &layer, const Target &target) : layer_(layer), target_(target) {
    cores = target.cores();
    sramBytes = target.sram_bytes() / kAlignment * kAlignment;
    dramBytesPerCycle = target.dram_bytes_per_cycle();
    commandBytes = kWritesPerCommand * kBytesPerWrite;
  }

  int64_t computeCycles(const Box &tile) const override {
    if (layer_.nest.onlyMoves)
      return 0;
    Command command = layer_.commandFor(tile);
    return usesDram(command) ? dramBytes(target_, command) / dramBytesPerCycle
                             : cycles(target_, command);
  }

  int64_t transferBytes(const Stream &stream, DimsRef shape) const override {
    Command load{.engine = Engine::Load, .opcode = Opcode::Copy};
    Dims order = stream.order();
    load.add({Slot::Input, stream.home.type, 0, 0,
              transposed(cropped(stream.home.layout, shape), order)});
    load.add({Slot::Output, stream.home.type, 1, 0, Layout::rowMajor(permuted(shape, order))});
    return dramBytes(target_, load);
  }

private:
  const Layer &layer_;
  const Target &target_;
};

/// The padding before the part of an image that a tile loads.
void setPadding(Window &window, const Stream &image, const Box &tile) {
  Box loaded = image.boxFor(tile);
  for (int axis : {0, 1}) {
    auto [first, count] = image.axes[axis + 1].extent(tile);
    // Windows that lie wholly past the image must not see the one row that was loaded anyway.
    window.padBefore.at(axis) =
        first > loaded.origin[axis + 1] ? count : loaded.origin[axis + 1] - first;
  }
}

} // namespace

void Layer::addInput(Slot slot, Stream stream) {
  slots.push_back(slot);
  nest.inputs.push_back(std::move(stream));
}

Command Layer::commandFor(const Box &tile) const {
  Command result = command;
  bool continues = nest.partialType && tile.origin.back() > 0;
  result.raw =
      nest.partialType && tile.origin.back() + tile.shape.back() < nest.loops.back().extent;
  if (result.raw)
    result.stage = {};

  Dims shape = nest.output.boxFor(tile).shape;
  Layout output = lastFourAxes(Layout::rowMajor(shape));
  result.add(
      {Slot::Output, result.raw ? nest.partialType.value() : nest.output.home.type, 1, 0, output});
  if (continues)
    result.add({Slot::Partial, nest.partialType.value(), 1, 0, output});
  if (table)
    result.add({Slot::Input, table->home.type, 0, 0,
                lastFourAxes(table->home.slice(table->boxFor(tile)).layout)});

  bool elementwise =
      llvm::is_contained({Opcode::Copy, Opcode::Elementwise, Opcode::Select}, command.opcode);
  for (auto [slot, stream] : llvm::zip(slots, nest.inputs)) {
    if (result.raw && (slot == Slot::Addend || slot > Slot::ZeroPoints))
      continue;
    Layout layout = stream.layoutInSram(stream.boxFor(tile).shape);
    if (!isList(slot))
      layout =
          lastFourAxes(elementwise || slot == Slot::Addend ? broadcasted(layout, shape) : layout);
    result.add({slot, stream.home.type, 1, 0, layout});
  }
  if (slidesWindows)
    setPadding(result.window, nest.inputs[0], tile);
  return result;
}

Tiling Layer::chooseTiling(const Target &target) const {
  return dx::chooseTiling(nest, NativeCosts(*this, target));
}

llvm::SmallVector<Transfer, 1> transfersFor(const Stream &stream, const Box &box,
                                            const Layout &sram) {
  Placement dram = stream.home.slice(box);
  dram.layout = transposed(dram.layout, stream.order());
  Placement local{.type = dram.type, .layout = transposed(sram, stream.order())};
  coalesceTogether({&dram.layout, &local.layout});

  Dims shape = dram.layout.shape();
  Dims piece = withRank(DimsRef(shape).take_back(Operand::kRank), shape.size());
  llvm::SmallVector<Transfer, 1> transfers;
  for (const Box &part : piece == shape ? std::vector{Box::whole(shape)} : tilesOf(shape, piece)) {
    Transfer &transfer = transfers.emplace_back(Transfer{dram.slice(part), local.slice(part)});
    transfer.dram.layout = lastFourAxes(transfer.dram.layout);
    transfer.sram.layout = lastFourAxes(transfer.sram.layout);
  }
  return transfers;
}

} // namespace dx
