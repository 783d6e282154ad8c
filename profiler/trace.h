// A run in the Trace Event format, which Perfetto and Chrome open.
#pragma once

#include "profiler/counters.h"
#include "profiler/profile.h"

#include "llvm/Support/raw_ostream.h"

namespace dx {

struct TraceOptions {
  /// The commands to keep: those of nodes that match a pattern, on these engines. An empty list
  /// keeps all.
  std::vector<std::string> nodes;
  std::vector<Engine> engines;
  bool gzip = false;
};

/// Holds one event at a time.
void writeTrace(llvm::raw_ostream &stream, const Profile &profile, const Counters &counters,
                const TraceOptions &options);

} // namespace dx
