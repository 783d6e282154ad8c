// What is to be scheduled, on which machine, and what an answer looks like. Nothing here says how
// an answer is found.
#pragma once

#include "codegen/schedule/area.h"

#include <map>

namespace dx {

struct Machine {
  /// The cores that share a frame.
  int64_t cores = 1;
  /// So many frames run the schedule side by side. They share the loads of constants.
  int64_t frames = 1;
  int64_t sramBytes = 0;
  int64_t dramBytesPerCycle = 1;
  int64_t dramLatency = 0;
  /// The DRAM traffic of each command, apart from its data.
  int64_t commandBytes = 0;
};

class CostModel {
public:
  virtual ~CostModel() = default;

  /// The cycles of a tile, on `compact` copies of its streams or with their strides at home.
  virtual int64_t computeCycles(const Nest &nest, const Box &tile, bool compact) const = 0;
  /// The bytes that a transfer pays for.
  virtual int64_t dramBytes(const Placement &dram, const Layout &sram) const = 0;
  /// The cycles of a DMA that copies a view from one SRAM to another, where it has the same layout.
  virtual int64_t copyCycles(const Placement &view) const = 0;
};

/// DRAM traffic counts for so many times its cycles, even where it is hidden: it takes energy, and
/// the host shares the memory.
constexpr double kTrafficPrice = 2;

struct Buffer {
  int64_t rows = 1;
  int64_t columns = 1;
  DType type = DType::U8;
  bool constant = false;
  /// Tiles work on compact copies of their parts. Other buffers reach DRAM only if they spill.
  bool livesInDram = false;

  int64_t rowBytes() const { return columns * bytesOf(type); }
  int64_t bytes() const { return rows * rowBytes(); }
};

struct Problem {
  Machine machine;
  const CostModel *costs = nullptr;
  std::vector<Buffer> buffers;
  /// Each after those whose outputs it reads. No element is written twice.
  std::vector<Nest> layers;

  const Buffer &bufferOf(const Stream &stream) const { return buffers[stream.home.buffer]; }
  Area areaOf(const Placement &view) const {
    return dx::areaOf(view, buffers[view.buffer].columns);
  }
  Placement viewOf(size_t buffer, const Area &area) const;

  /// How often a run moves any part of it: a constant once, and the rest for each frame.
  int64_t copiesOf(size_t buffer) const { return buffers[buffer].constant ? 1 : machine.frames; }
  /// The DRAM traffic, in all frames, of moving a view to or from SRAM.
  int64_t trafficOf(const Placement &view, const Layout &sram) const;
  int64_t trafficOf(const Stream &stream, const Placement &part) const;
  /// The SRAM that a tile of this shape needs for its constants.
  int64_t constantBytes(const Nest &nest, DimsRef tile) const;
  /// For each layer, those that may write what it reads.
  std::vector<llvm::SmallVector<size_t, 2>> producers() const;
};

/// The cycles of a layer's tiles. Each shape is priced once.
class TileCycles {
public:
  TileCycles(const Problem &problem, const Nest &nest, bool compact)
      : costs_(*problem.costs), nest_(nest), compact_(compact) {}
  int64_t operator()(const Box &tile);

private:
  const CostModel &costs_;
  const Nest &nest_;
  bool compact_;
  std::map<Dims, int64_t> known_;
};

/// For each core, its tiles of a layer in order.
using Shares = std::vector<std::vector<Box>>;

struct Schedule {
  /// Bytes at one address, in the SRAM of each of some cores.
  struct Region {
    uint32_t cores;
    int64_t address;
    int64_t bytes;
  };

  /// A view of a region, or of a buffer in DRAM.
  struct Site {
    Placement view;
    bool inDram = false;
  };

  /// Computes a tile, or with none copies its first site to its second.
  struct Step {
    /// The id of the nest that it works for.
    size_t layer;
    int core;
    Engine engine;
    std::optional<Box> tile;
    /// For a tile: one for each stream, and then its partial sums. Absent if it has no use for one.
    std::vector<std::optional<Site>> sites;
    /// An estimate.
    int64_t start = 0;
    int phase = 0;
  };

  std::vector<Region> regions;
  /// In an order in which they could run one by one, and close to that in which they will start.
  std::vector<Step> steps;
  /// Estimates.
  int64_t cycles = 0;
  int64_t dramCycles = 0;
  int64_t spilledBytes = 0;
};

/// Throws std::logic_error unless the schedule computes each layer once, and its steps stay inside
/// regions that nothing else uses meanwhile.
void checkSchedule(const Problem &problem, const Schedule &schedule);

} // namespace dx
