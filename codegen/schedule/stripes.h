// Cuts a layer for working in SRAM: among the cores, into stripes of rows, and where its weights
// are large into tiles of channels.
#pragma once

#include "codegen/schedule/problem.h"

namespace dx {

/// What the cores share out.
enum class Split : uint8_t { None, Rows, Channels };

struct Cut {
  Split split = Split::None;
  /// For each core. A layer with fewer rows has fewer.
  int64_t stripes = 1;
};

/// Each core takes neighbouring rows, and doubling the stripes keeps the ends of the old ones.
Shares cutLayer(const Problem &problem, const Nest &nest, Cut cut);

/// What a cut takes on its busiest core.
struct CutCost {
  int64_t cycles = 0;
  /// How many stripes it really has.
  int64_t stripes = 1;
  /// The SRAM that a stripe needs for each stream. Constants count as nothing here.
  Dims streamBytes;
  /// The constants that must be in SRAM together.
  int64_t weightBytes = 0;
  /// The DRAM traffic of all cores: for inputs other than constants, for the output, and for
  /// commands.
  int64_t loadedBytes = 0;
  int64_t storedBytes = 0;
  int64_t commandBytes = 0;

  /// With room for a second stripe, if there is one.
  bool fits(const Machine &machine) const {
    return weightBytes + (stripes > 1 ? 2 : 1) * stripeBytes() <= machine.sramBytes;
  }
  int64_t stripeBytes() const {
    return std::accumulate(streamBytes.begin(), streamBytes.end(), int64_t{0});
  }
};

CutCost costOf(const Problem &problem, const Nest &nest, Cut cut);

} // namespace dx
