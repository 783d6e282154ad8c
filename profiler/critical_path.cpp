// Each function here undoes one rule of simulator/timing.cpp: it takes the moment at which a
// command reached a stage, charges the cycles just before, and names the moment that they followed.
#include "profiler/critical_path.h"

#include "targets/cost.h"

#include <cmath>

namespace dx {
namespace {

class Walk {
public:
  explicit Walk(const Run &run)
      : run_(run), spans_(run.timing.spans), lastBefore_(run.program.host_size() + 1) {
    for (size_t index : run.timing.order)
      if (size_t next = run.instructions[index].phase + 1; next < lastBefore_.size())
        lastBefore_[next] = index;
    for (size_t phase = 1; phase < lastBefore_.size(); ++phase)
      if (!lastBefore_[phase])
        lastBefore_[phase] = lastBefore_[phase - 1];
  }

  std::vector<Charge> from(size_t last) {
    for (Moment moment{&Walk::ended, last}; moment.stage;)
      moment = (this->*moment.stage)(moment.index);
    std::ranges::reverse(path_);
    return std::move(path_);
  }

private:
  struct Moment {
    /// Null at the start of the run.
    Moment (Walk::*stage)(size_t) = nullptr;
    size_t index = 0;
  };

  void charge(size_t index, int64_t begin, int64_t end, std::optional<Wait> wait) {
    if (begin < end)
      path_.push_back({index, begin, end, wait});
  }

  Moment ended(size_t index) {
    const Event &event = run_.events[index];
    charge(index, event.begin, event.end, std::nullopt);
    if (event.previous && spans_[*event.previous].end == event.begin)
      return {&Walk::ended, *event.previous};
    charge(index, spans_[index].start, event.begin, Wait::DramLatency);
    return {&Walk::started, index};
  }

  Moment started(size_t index) {
    const Event &event = run_.events[index];
    int64_t start = spans_[index].start;
    for (size_t signaller : event.signallers) {
      if (run_.arrival(signaller, run_.command(index).core) == start) {
        charge(index, spans_[signaller].end, start, Wait::Signal);
        return {&Walk::ended, signaller};
      }
    }
    // A DMA takes its commands in order.
    return spans_[index].queued < start ? Moment{&Walk::started, event.previous.value()}
                                        : Moment{&Walk::queued, index};
  }

  Moment queued(size_t index) {
    int64_t idle = run_.instructions[index].position > 0 ? spans_[index - 1].queued : 0;
    int64_t begin = std::max(idle, run_.timing.fetched[index]);
    int64_t written = begin + run_.instructions[index].writes;
    if (written < spans_[index].queued) {
      // Its queue was full.
      for (int place = 0; place < kQueueDepth; ++place)
        index = run_.events[index].previous.value();
      return {&Walk::ended, index};
    }
    charge(index, begin, written, Wait::RegisterWrites);
    return begin == idle ? Moment{&Walk::queued, index - 1} : Moment{&Walk::fetched, index};
  }

  Moment fetched(size_t index) {
    const Instruction &instruction = run_.instructions[index];
    std::optional<size_t> last = lastBefore_[instruction.phase];
    int64_t released = last ? spans_[*last].end : 0;
    int64_t first = released + run_.target().dram_latency();
    int64_t idle = instruction.position > 0 ? run_.timing.fetched[index - 1] : 0;
    int64_t room = instruction.position >= kQueueDepth ? spans_[index - kQueueDepth].queued : 0;
    int64_t begin = std::max({first, idle, room});
    charge(index, begin, run_.timing.fetched[index], Wait::CommandFetch);
    if (begin > first)
      return begin == idle ? Moment{&Walk::fetched, index - 1}
                           : Moment{&Walk::queued, index - kQueueDepth};
    charge(index, released, first, Wait::DramLatency);
    return last ? Moment{&Walk::ended, *last} : Moment();
  }

  const Run &run_;
  llvm::ArrayRef<Timing::Span> spans_;
  /// For each phase, the last command to end before it.
  std::vector<std::optional<size_t>> lastBefore_;
  std::vector<Charge> path_;
};

/// For each DMA, its transfers to and from DRAM in order.
using Transfers = std::vector<std::vector<size_t>>;

/// Leaves a transfer the cycles that it would take alone, and deals out the rest to the others by
/// how long each overlaps it.
void addShares(const Run &run, const Transfers &transfers, const Charge &charge,
               std::vector<Charge> &path) {
  llvm::SmallVector<std::pair<size_t, int64_t>> others;
  int64_t overlap = 0;
  for (const std::vector<size_t> &queue : transfers) {
    auto other = llvm::partition_point(
        queue, [&](size_t index) { return run.events[index].end <= charge.begin; });
    for (; other != queue.end() && run.events[*other].begin < charge.end; ++other)
      if (const Event &event = run.events[*other]; *other != charge.index)
        others.emplace_back(*other, overlap += std::min(event.end, charge.end) -
                                               std::max(event.begin, charge.begin));
  }
  int64_t alone = ceilDiv(run.events[charge.index].dramBytes,
                          std::min(kDmaBytesPerCycle, run.target().dram_bytes_per_cycle()));
  auto lost = static_cast<double>(charge.cycles() - alone);
  int64_t now = charge.begin;
  for (auto [index, sum] : others)
    if (int64_t end = charge.begin +
                      std::llround(lost * static_cast<double>(sum) / static_cast<double>(overlap));
        end > now)
      path.push_back({index, std::exchange(now, end), end});
  path.push_back({charge.index, now, charge.end});
}

} // namespace

std::string_view nameOf(Wait wait) {
  return std::array{"dram_latency", "command_fetch", "register_writes", "signal"}.at(
      static_cast<size_t>(wait));
}

std::vector<Charge> criticalPathOf(const Run &run) {
  if (run.events.empty())
    return {};
  Transfers transfers(run.target().cores() * kEngines);
  for (auto [index, event] : llvm::enumerate(run.events))
    if (event.resource == Resource::Dram)
      transfers[run.command(index).queue()].push_back(index);
  std::vector<Charge> path;
  for (const Charge &charge : Walk(run).from(run.timing.order.back())) {
    if (!charge.wait && run.events[charge.index].resource == Resource::Dram)
      addShares(run, transfers, charge, path);
    else
      path.push_back(charge);
  }
  return path;
}

} // namespace dx
