#pragma once

#include "codegen/schedule/nest.h"

namespace dx {

/// What the scheduler needs to know of a machine, for one nest.
class CostModel {
public:
  virtual ~CostModel() = default;

  /// The cycles that an engine spends on one tile.
  virtual int64_t computeCycles(const Box &tile) const = 0;
  /// The bytes of DRAM traffic that moving this part of a stream causes.
  virtual int64_t transferBytes(const Stream &stream, DimsRef shape) const = 0;

  int64_t cores = 1;
  int64_t sramBytes = 0;
  int64_t dramBytesPerCycle = 1;
  /// The DRAM traffic of each command, apart from its data.
  int64_t commandBytes = 0;
};

struct Tiling {
  Dims tile;
  /// The loops, outermost first. A sum stays innermost.
  Dims order;
  /// For each input and then the output, how many buffers it has in SRAM.
  Dims buffers;
};

/// A fast tiling that fits SRAM. Throws if none fits.
Tiling chooseTiling(const Nest &nest, const CostModel &costs);

/// For each core, its tiles in order. The tiles of one sum stay together.
std::vector<std::vector<Box>> distribute(const Nest &nest, const Tiling &tiling, int64_t cores);

} // namespace dx
