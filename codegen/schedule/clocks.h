#pragma once

#include "codegen/schedule/problem.h"

namespace dx {

/// When each engine, and DRAM, is next free. Each function that books work takes the cycle from
/// which it is ready, and gives the cycles from its issue to its end.
class Clocks {
public:
  explicit Clocks(const Machine &machine) : machine_(machine), engines_(machine.cores) {}

  int64_t of(int core, Engine engine) const {
    return std::max(phaseStart_, engines_[core].at(static_cast<size_t>(engine)));
  }
  /// When a load should be issued to keep DRAM busy.
  int64_t nextLoad() const { return std::max(phaseStart_, dram_ - machine_.dramLatency); }
  int64_t end() const { return end_; }
  int64_t dramBusy() const { return dramBusy_; }

  /// A new phase starts when all the work so far has ended.
  void enter(int phase) {
    if (std::exchange(phase_, phase) != phase)
      phaseStart_ = end_;
  }

  Span work(int core, Engine engine, int64_t ready, int64_t cycles) {
    int64_t start = std::max(ready, of(core, engine));
    dram_ += transfer(machine_.frames * machine_.commandBytes);
    return {start, book(engines_[core].at(static_cast<size_t>(engine)), start + cycles)};
  }

  /// Loads take turns, whichever core issues them.
  Span load(int64_t ready, int64_t bytes) {
    int64_t issue = std::max(ready, nextLoad());
    return {issue, book(dram_, issue + machine_.dramLatency + transfer(bytes))};
  }

  /// Loads may run far ahead, so a store takes no turn among them. It only sets them back.
  Span store(int core, int64_t ready, int64_t bytes) {
    int64_t issue = std::max({ready, phaseStart_, of(core, Engine::Store) - machine_.dramLatency});
    int64_t cycles = transfer(bytes);
    dram_ += cycles;
    int64_t &clock = engines_[core].at(static_cast<size_t>(Engine::Store));
    return {issue, book(clock, issue + machine_.dramLatency + cycles)};
  }

private:
  int64_t transfer(int64_t bytes) {
    int64_t cycles = ceilDiv(bytes, machine_.dramBytesPerCycle);
    dramBusy_ += cycles;
    return cycles;
  }

  int64_t book(int64_t &clock, int64_t until) {
    end_ = std::max(end_, until);
    return clock = until;
  }

  const Machine &machine_;
  std::vector<std::array<int64_t, kEngines>> engines_;
  int64_t dram_ = 0;
  int64_t dramBusy_ = 0;
  int64_t end_ = 0;
  int phase_ = 0;
  int64_t phaseStart_ = 0;
};

} // namespace dx
