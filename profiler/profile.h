// Where the cycles of a run go. docs/profiling.md defines each figure.
#pragma once

#include "profiler/critical_path.h"
#include "simulator/performance.h"

namespace dx {

/// A share that is 0 of nothing.
inline double shareOf(int64_t part, int64_t whole) {
  return whole == 0 ? 0 : static_cast<double>(part) / static_cast<double>(whole);
}

/// An array with an entry for each value of an enum.
template <class Enum, size_t Count>
struct CountBy : std::array<int64_t, Count> {
  CountBy() : std::array<int64_t, Count>{} {}
  int64_t &operator[](Enum key) { return this->at(static_cast<size_t>(key)); }
  int64_t operator[](Enum key) const { return this->at(static_cast<size_t>(key)); }
  Enum largest() const {
    return static_cast<Enum>(std::ranges::max_element(*this) - this->begin());
  }
};

/// Each figure counts all the frames.
struct LayerProfile : Run::Layer {
  using Cycles = CountBy<Resource, kResources>;

  /// Those of the critical path on which its commands work.
  int64_t cycles = 0;
  /// What holds it up on the critical path. Off it, what it uses longest.
  Resource bound = Resource::Matrix;
  /// For each core, how long it uses each resource.
  std::vector<Cycles> busy;
  /// The longest of those, or the time that DRAM takes for its bytes.
  int64_t busyCycles = 0;
  /// Of the matrix engines' peak during `busyCycles`.
  double utilization = 0;
  /// With the register writes.
  int64_t dramBytes = 0;
  int64_t weightBytes = 0;
  int64_t spillBytes = 0;
  bool isWide = false;
  int64_t start = std::numeric_limits<int64_t>::max();
  int64_t end = 0;
  int64_t commands = 0;
  int phase = 0;
  /// Against float, if samples were given: of its own rounding, and of all up to it.
  std::optional<double> sqnrDb;
  std::optional<double> accumulatedSqnrDb;

  /// How many compute for it, or failing that move its data.
  int64_t cores() const;
};

/// Layers that the user has given one name.
struct Region {
  std::string name;
  std::vector<size_t> layers;
  int64_t cycles = 0;
  int64_t start = std::numeric_limits<int64_t>::max();
  int64_t end = 0;
};

struct Profile {
  /// `run` must outlive it.
  explicit Profile(const Run &run);

  /// The layers with a node that matches any of these patterns. Throws if one matches nothing.
  std::vector<size_t> layersMatching(llvm::ArrayRef<std::string> patterns) const;
  void addRegion(const std::string &name, llvm::ArrayRef<std::string> patterns);

  /// The share of the run for which an engine works, in the mean over the cores.
  double busyShare(Engine engine) const {
    return shareOf(engineCycles[engine], run.target().cores() * performance.cycles);
  }
  double dramShare() const {
    return shareOf(performance.dramBytes, run.target().dram_bytes_per_cycle() * performance.cycles);
  }
  /// For the matrix engines, the vector engines or DRAM: the rest of the run.
  int64_t idleCycles(Resource resource) const;

  const Run &run;
  Performance performance;
  std::vector<Charge> path;
  /// As in Run::layers. Their cycles and the waits' sum to those of the run.
  std::vector<LayerProfile> layers;
  CountBy<Wait, kWaits> waits;
  CountBy<Engine, kEngines> engineCycles;
  std::vector<Region> regions;
};

} // namespace dx
