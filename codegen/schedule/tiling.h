// For a layer whose rows or weights are too large for stripes: tiles in all its loops, from DRAM to
// DRAM.
#pragma once

#include "codegen/schedule/problem.h"

namespace dx {

struct Tiling {
  Dims tile;
  /// The loops, outermost first. A sum stays innermost.
  Dims order;
  int64_t sramBytes = 0;
};

/// A fast tiling that fits SRAM. Throws if none fits.
Tiling chooseTiling(const Problem &problem, const Nest &nest);

/// The tiles of one sum stay together.
Shares distribute(const Nest &nest, const Tiling &tiling, int64_t cores);

int64_t partialSumBytes(const Nest &nest, DimsRef tile);

} // namespace dx
