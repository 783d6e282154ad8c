#pragma once

#include "profiler/run.h"

namespace dx {

/// How the memories are used over a run, in equal bins of time. The last may be shorter.
struct Counters {
  /// The first cycle of each bin.
  std::vector<int64_t> time;
  /// The mean, in bytes a cycle.
  std::vector<double> dramRate;
  /// For each core, the most bytes that were written and were still to be read.
  std::vector<std::vector<int64_t>> sramBytes;
};

Counters countersOf(const Run &run);

} // namespace dx
