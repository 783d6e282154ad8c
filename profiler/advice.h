#pragma once

#include "profiler/profile.h"

namespace dx {

/// Something to try for a finding.
enum class Change : uint8_t {
  // The same program runs on a changed machine.
  FasterDram,
  NoLatency,
  ShorterBursts,
  MoreLanes,
  // Its integer module is scheduled again.
  MoreSram,
  Throughput,
  FullSearch,
  // Its model is compiled again.
  Int8,
  AggressivePartitioning,
};

/// Such as "twice the DRAM rate".
std::string_view nameOf(Change change);

/// What a change gave in the simulator.
struct Trial {
  Change change;
  /// Of a run.
  int64_t frames;
  int64_t cycles;
  /// The share of a frame's cycles that it saves.
  double gain;
  int64_t hostOps;
};

struct Finding {
  std::string rule;
  std::string title;
  /// The one with most at stake first.
  std::vector<std::string> layers;
  /// An estimate of how many are at stake.
  int64_t cycles = 0;
  std::string evidence;
  std::string remedy;
  std::vector<Change> changes;
};

struct Advice {
  /// By their cycles, the most first.
  std::vector<Finding> findings;
  std::vector<Trial> trials;

  /// Those of a finding's changes that were tried.
  std::vector<Trial> trialsFor(const Finding &finding) const;
};

Advice advise(const Profile &profile);

} // namespace dx
