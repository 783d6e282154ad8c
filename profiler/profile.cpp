#include "profiler/profile.h"

#include "support/error.h"
#include "targets/cost.h"

#include "llvm/Support/GlobPattern.h"

namespace dx {

/// Whether it computes on more than 8 bits. A product's result may be wider at no cost.
static bool isWide(const Command &command) {
  return !isDma(command.engine) && llvm::any_of(command.operands, [](const Operand &operand) {
    return operand.slot <= Slot::Other && bytesOf(operand.type) > 1;
  });
}

static void addCommand(LayerProfile &layer, const Instruction &instruction, const Event &event) {
  LayerProfile::Cycles &busy = layer.busy[instruction.command.core];
  busy[event.resource] += event.end - event.begin;
  busy[Resource::Registers] += instruction.writes;
  layer.dramBytes += event.dramBytes + kBytesPerWrite * instruction.writes;
  layer.weightBytes += event.cargo == Cargo::Weights ? event.dramBytes : 0;
  layer.spillBytes += event.cargo == Cargo::Spill ? event.dramBytes : 0;
  // In a layer with a product, that alone says what the precision is.
  if (event.resource == Resource::Matrix || layer.macs == 0)
    layer.isWide |= isWide(instruction.command);
  layer.start = std::min(layer.start, event.begin);
  layer.end = std::max(layer.end, event.end);
  layer.phase = instruction.phase;
  ++layer.commands;
}

static LayerProfile::Cycles demandOf(const LayerProfile &layer, const Target &target) {
  LayerProfile::Cycles demand;
  for (const LayerProfile::Cycles &busy : layer.busy)
    for (auto [most, own] : llvm::zip(demand, busy))
      most = std::max(most, own);
  // How long its transfers took depends on who shared DRAM with them.
  demand[Resource::Dram] = ceilDiv(layer.dramBytes, target.dram_bytes_per_cycle());
  return demand;
}

int64_t LayerProfile::cores() const {
  int64_t computing = llvm::count_if(
      busy, [](const Cycles &own) { return own[Resource::Matrix] + own[Resource::Vector] > 0; });
  return computing > 0
             ? computing
             : llvm::count_if(busy, [](const Cycles &own) { return own[Resource::Registers] > 0; });
}

Profile::Profile(const Run &run)
    : run(run), performance(Performance::of(run.program, run.timing)), path(criticalPathOf(run)) {
  for (const Run::Layer &layer : run.layers) {
    layers.push_back({layer});
    layers.back().macs *= performance.frames;
    layers.back().busy.resize(run.target().cores());
  }
  for (auto [instruction, event] : llvm::zip(run.instructions, run.events)) {
    addCommand(layers[event.layer], instruction, event);
    engineCycles[instruction.command.engine] += event.end - event.begin;
  }
  std::vector<LayerProfile::Cycles> critical(layers.size());
  for (const Charge &charge : path) {
    const Event &event = run.events[charge.index];
    (charge.wait ? waits[*charge.wait] : layers[event.layer].cycles) += charge.cycles();
    if (!charge.wait || charge.isForRegisters())
      critical[event.layer][charge.wait ? Resource::Registers : event.resource] += charge.cycles();
  }
  for (auto [layer, charged] : llvm::zip(layers, critical)) {
    LayerProfile::Cycles demand = demandOf(layer, run.target());
    layer.busyCycles = demand[demand.largest()];
    layer.bound = (layer.cycles > 0 ? charged : demand).largest();
    layer.utilization = shareOf(layer.macs, peakMacsOf(run.target()) * layer.busyCycles);
  }
}

int64_t Profile::idleCycles(Resource resource) const {
  int64_t busy =
      resource == Resource::Dram
          ? performance.dramBytes / run.target().dram_bytes_per_cycle()
          : engineCycles[resource == Resource::Matrix ? Engine::Matrix : Engine::Vector] /
                run.target().cores();
  return performance.cycles - busy;
}

std::vector<size_t> Profile::layersMatching(llvm::ArrayRef<std::string> patterns) const {
  std::vector<size_t> found;
  for (const std::string &pattern : patterns) {
    // Names have brackets too, so a pattern may also be a name as it stands.
    std::optional<llvm::GlobPattern> glob =
        llvm::expectedToOptional(llvm::GlobPattern::create(pattern));
    auto matches = [&](const std::string &node) {
      return node == pattern || (glob && glob->match(node));
    };
    size_t before = found.size();
    for (auto [index, layer] : llvm::enumerate(layers))
      if (llvm::any_of(layer.nodes, matches))
        found.push_back(index);
    if (found.size() == before)
      throw Error(std::format("no node on the NPU matches '{}'", pattern),
                  "a pattern must match a whole name",
                  "put * for the rest of the name; 'dx_com inspect' lists a program's nodes");
  }
  std::ranges::sort(found);
  found.erase(llvm::unique(found), found.end());
  return found;
}

void Profile::addRegion(const std::string &name, llvm::ArrayRef<std::string> patterns) {
  Region region{name, layersMatching(patterns)};
  for (size_t index : region.layers) {
    region.cycles += layers[index].cycles;
    region.start = std::min(region.start, layers[index].start);
    region.end = std::max(region.end, layers[index].end);
  }
  regions.push_back(std::move(region));
}

} // namespace dx
