// The last command ended when it did because of one thing that ended before it, and so on back to
// the start. That chain has each cycle of the run once.
#pragma once

#include "profiler/run.h"

namespace dx {

/// Why the chain goes on while no command of it works.
enum class Wait : uint8_t { DramLatency, CommandFetch, RegisterWrites, Signal };
constexpr size_t kWaits = 4;
std::string_view nameOf(Wait wait);

struct Charge {
  /// The instruction that worked, or that waited.
  size_t index;
  int64_t begin;
  int64_t end;
  std::optional<Wait> wait;

  int64_t cycles() const { return end - begin; }
  /// Whether the command processor took the time.
  bool isForRegisters() const { return wait == Wait::CommandFetch || wait == Wait::RegisterWrites; }
};

/// From cycle 0 to the end, with no gaps. What a transfer loses by sharing DRAM is charged to those
/// that it shares with.
std::vector<Charge> criticalPathOf(const Run &run);

} // namespace dx
