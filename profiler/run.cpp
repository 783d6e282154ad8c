#include "profiler/run.h"

#include "simulator/byte_set.h"
#include "simulator/checks.h"
#include "targets/cost.h"

#include "llvm/ADT/StringMap.h"

#include <map>

namespace dx {

std::string_view nameOf(Resource resource) {
  return std::array{"matrix", "vector", "dram", "copy", "registers"}.at(
      static_cast<size_t>(resource));
}

static Resource resourceOf(const Command &command) {
  if (isDma(command.engine))
    return usesDram(command) ? Resource::Dram : Resource::Copy;
  return command.engine == Engine::Matrix ? Resource::Matrix : Resource::Vector;
}

static void addEvents(Run &run) {
  std::vector<std::optional<size_t>> last(run.target().cores() * kEngines);
  for (auto [index, span] : llvm::enumerate(run.timing.spans)) {
    const Command &command = run.command(index);
    Event event{.resource = resourceOf(command),
                .begin = span.start,
                .end = span.end,
                .previous = std::exchange(last[command.queue()], index)};
    if (event.resource == Resource::Dram) {
      event.begin += run.target().dram_latency();
      event.dramBytes = dramBytes(run.target(), command);
    }
    if (event.previous)
      event.begin = std::max(event.begin, run.events[*event.previous].end);
    run.events.push_back(event);
  }
}

/// A semaphore's first signal lets its first wait pass, and so on.
static void matchSignals(Run &run) {
  struct Semaphore {
    std::vector<size_t> signallers;
    std::vector<size_t> waiters;
  };
  std::map<std::pair<int, int>, Semaphore> semaphores;
  for (auto [index, instruction] : llvm::enumerate(run.instructions)) {
    for (Signal signal : instruction.command.signals)
      semaphores[{signal.core, signal.semaphore}].signallers.push_back(index);
    for (int number : instruction.command.waits)
      semaphores[{instruction.command.core, number}].waiters.push_back(index);
  }
  for (auto &[name, semaphore] : semaphores) {
    int core = name.first;
    std::ranges::stable_sort(semaphore.signallers, {},
                             [&](size_t index) { return run.arrival(index, core); });
    std::ranges::stable_sort(semaphore.waiters, {},
                             [&](size_t index) { return run.timing.spans[index].start; });
    for (auto [waiter, signaller] : llvm::zip(semaphore.waiters, semaphore.signallers))
      run.events[waiter].signallers.push_back(signaller);
  }
}

/// A load is a spill if the NPU stored its bytes, and a store if the NPU loads them.
static void findCargo(Run &run, llvm::ArrayRef<size_t> phase) {
  auto scan = [&](const auto &order, Engine first) {
    ByteSet touched(run.program);
    for (size_t index : order) {
      Event &event = run.events[index];
      const Command &command = run.command(index);
      if (event.resource != Resource::Dram)
        continue;
      const Operand &bytes =
          command.at(command.engine == Engine::Load ? Slot::Input : Slot::Output);
      if (std::cmp_less(bytes.address, run.program.constants().size()))
        event.cargo = Cargo::Weights;
      else if (command.engine == first)
        touched.insert(bytes);
      else
        event.cargo = touched.containsAny(bytes) ? Cargo::Spill : Cargo::Port;
    }
  };
  scan(phase, Engine::Store);
  scan(llvm::reverse(phase), Engine::Load);
}

static void addLayers(Run &run) {
  // Loads come early, so they place only a layer that computes nothing.
  std::vector<size_t> order = run.timing.order;
  std::ranges::stable_sort(order, {}, [&](size_t index) {
    return std::pair(run.command(index).engine == Engine::Load, run.events[index].begin);
  });
  llvm::StringMap<size_t> byName;
  llvm::DenseMap<uint64_t, size_t> byNumber;
  for (size_t index : order) {
    uint32_t number = run.instructions[index].layer;
    auto [known, added] = byNumber.try_emplace(number);
    if (added) {
      const proto::Layer &part = std::cmp_less(number, run.program.layers_size())
                                     ? run.program.layers(static_cast<int>(number))
                                     : proto::Layer::default_instance();
      std::string name = part.nodes().empty() ? "(no node)" : part.nodes(0);
      known->second = byName.try_emplace(name, run.layers.size()).first->second;
      Run::Layer &layer = known->second < run.layers.size() ? run.layers[known->second]
                                                            : run.layers.emplace_back(name);
      layer.macs += part.macs();
      for (const std::string &node : part.nodes())
        if (!llvm::is_contained(layer.nodes, node))
          layer.nodes.push_back(node);
    }
    run.events[index].layer = known->second;
  }
}

Run::Run(const proto::Program &program) : program(program), instructions(decode(program)) {
  checkRanges(program, instructions);
  timing = timeProgram(program, instructions);
  addEvents(*this);
  matchSignals(*this);
  for (const Phase &phase : phasesOf(program, instructions, timing.order))
    findCargo(*this, phase.order);
  addLayers(*this);
}

int64_t Run::arrival(size_t signaller, int core) const {
  return events[signaller].end +
         (command(signaller).core == core ? kLocalSignalCycles : kRemoteSignalCycles);
}

} // namespace dx
