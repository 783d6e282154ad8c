#include "codegen/native/layer.h"

#include "codegen/native/packing.h"
#include "targets/cost.h"

namespace dx {
namespace {

using Site = Schedule::Site;
using Commands = llvm::SmallVector<Command, 1>;

Operand operandAt(Slot slot, const Site &site) {
  return {slot, site.view.type, site.inDram ? 0U : 1U, site.view.offset * bytesOf(site.view.type),
          site.view.layout};
}

/// Gives each view of a command four axes. Where its output has more, the command is repeated along
/// the shortest.
Commands withFourAxes(const Command &command, bool keepsAxes) {
  Dims shape = command.at(Slot::Output).layout.shape();
  size_t rank = std::max(shape.size(), Operand::kRank);
  shape = withRank(shape, rank);
  Dims order = identityOrder(rank);
  size_t extra = rank - Operand::kRank;
  if (extra > 0 && !keepsAxes) {
    std::stable_sort(order.begin(), order.end() - 1,
                     [&](int64_t a, int64_t b) { return shape[a] < shape[b]; });
    std::sort(order.begin() + extra, order.end());
  }
  Dims repeats = permuted(shape, DimsRef(order).take_front(extra));
  Commands commands;
  Dims index(extra, 0);
  do {
    for (Operand &operand : commands.emplace_back(command).operands) {
      if (isList(operand.slot))
        continue;
      Layout view =
          transposed(broadcasted(operand.layout, withRank(operand.layout.shape(), rank)), order);
      operand.address += view.offsetOf(index) * bytesOf(operand.type);
      operand.layout = {DimsRef(view.shape()).drop_front(extra),
                        DimsRef(view.strides()).drop_front(extra)};
    }
  } while (nextIndex(index, repeats));
  return commands;
}

/// The padding before the part of an image that a tile needs.
void setPadding(Window &window, const Stream &image, const Box &tile) {
  Box loaded = image.boxFor(tile);
  for (int axis : {0, 1}) {
    auto [first, count] = image.axes[axis + 1].extent(tile);
    // Windows that lie wholly past the image must not see the one row that is there anyway.
    window.padBefore.at(axis) =
        first > loaded.origin[axis + 1] ? count : loaded.origin[axis + 1] - first;
  }
}

} // namespace

void Layer::addInput(Slot slot, Stream stream) {
  stream.atEndOfSum = slot == Slot::Addend || slot > Slot::ZeroPoints;
  slots.push_back(slot);
  nest.inputs.push_back(std::move(stream));
}

Slot Layer::slotAt(size_t position) const {
  return position < slots.size()    ? slots[position]
         : position == slots.size() ? Slot::Output
                                    : Slot::Partial;
}

Commands Layer::commandsFor(const Box &tile, llvm::ArrayRef<std::optional<Site>> sites,
                            const Target &target) const {
  Command result = command;
  result.raw = !nest.endsSum(tile);
  if (result.raw) {
    result.stage = {};
    result.add(operandAt(Slot::Output, sites.back().value()));
  }
  bool elementwise =
      llvm::is_contained({Opcode::Copy, Opcode::Elementwise, Opcode::Select}, command.opcode);
  Dims shape = nest.output.boxFor(tile).shape;
  for (auto [position, site] : llvm::enumerate(sites)) {
    Slot slot = slotAt(position);
    if (!site || (slot == Slot::Partial && nest.startsSum(tile)))
      continue;
    Operand operand = operandAt(slot, *site);
    if (!isList(slot) && (elementwise || slot == Slot::Addend))
      operand.layout = broadcasted(operand.layout, shape);
    result.add(std::move(operand));
  }
  if (slidesWindows)
    setPadding(result.window, nest.inputs[0], tile);
  if (pixelsAtOnce > 1)
    return command.opcode == Opcode::Dense ? packDense(result, pixelsAtOnce)
                                           : packDepthwise(result, pixelsAtOnce, target);
  return withFourAxes(result, /*keepsAxes=*/!elementwise);
}

Commands commandsFor(Engine engine, const Site &from, const Site &to) {
  Command copy{.engine = engine,
               .opcode = Opcode::Copy,
               .operands = {operandAt(Slot::Input, from), operandAt(Slot::Output, to)}};
  if (isDma(engine))
    coalesceTogether({&copy.operands[0].layout, &copy.operands[1].layout});
  return withFourAxes(copy, /*keepsAxes=*/false);
}

int64_t NativeCosts::computeCycles(const Nest &nest, const Box &tile, bool compact) const {
  llvm::SmallVector<std::optional<Site>, 8> sites;

  for (const Stream *stream : nest.streams()) {
    Placement part = stream->partFor(tile);
    if (!stream->staysInDram && (compact || !stream->isAddressable()))
      part.layout = stream->compactLayout(part.layout.shape());
    sites.push_back(nest.needs(tile, *stream) ? std::optional(Site{part, stream->staysInDram})
                                              : std::nullopt);
  }
  sites.emplace_back();
  if (nest.partialType)
    sites.back() = Site{nest.partialSums(0, tile)};
  int64_t total = 0;
  for (const Command &command : layers_[nest.id].commandsFor(tile, sites, target_))
    total += usesDram(command) ? target_.dram_latency() + dx::dramBytes(target_, command) /
                                                              target_.dram_bytes_per_cycle()
                               : cycles(target_, command);
  return total;
}

int64_t NativeCosts::dramBytes(const Placement &dram, const Layout &sram) const {
  return dx::dramBytes(target_, {.engine = Engine::Load,
                                 .opcode = Opcode::Copy,
                                 .operands = {operandAt(Slot::Input, {dram, true}),
                                              operandAt(Slot::Output, {dram.with(sram)})}});
}

int64_t NativeCosts::copyCycles(const Placement &view) const {
  return cycles(target_,
                {.engine = Engine::Store,
                 .opcode = Opcode::Copy,
                 .operands = {operandAt(Slot::Input, {view}), operandAt(Slot::Output, {view})}});
}

Machine machineOf(const Target &target, bool framePerCore) {
  // A typical command changes about this many registers.
  constexpr int64_t writes = 10;
  return {.cores = framePerCore ? 1 : target.cores(),
          .frames = framePerCore ? target.cores() : 1,
          .sramBytes = target.sram_bytes() / kAlignment * kAlignment,
          .dramBytesPerCycle = target.dram_bytes_per_cycle(),
          .dramLatency = target.dram_latency(),
          .commandBytes = writes * kBytesPerWrite};
}

} // namespace dx
