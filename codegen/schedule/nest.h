// The scheduler's view of a layer: nested loops, and which part of each tensor a tile of them
// needs.
#pragma once

#include "support/dtype.h"
#include "support/views.h"

namespace dx {

/// Buffers start on multiples of this, which suits DRAM bursts and the host's cache lines.
constexpr int64_t kAlignment = 64;

/// Where a tensor lies in DRAM: in a numbered buffer, from `offset` elements on.
struct Placement {
  size_t buffer = 0;
  int64_t offset = 0;
  DType type = DType::U8;
  Layout layout;

  Placement with(Layout other, int64_t skipped = 0) const {
    return {buffer, offset + skipped, type, std::move(other)};
  }
  Placement slice(const Box &box) const {
    return with(cropped(layout, box.shape), layout.offsetOf(box.origin));
  }
};

/// Which entries of one axis a step of the loops needs. With no loop, all of them.
struct AxisMap {
  /// Step `i` of this loop needs `span` entries, from `i * step - pad` on.
  std::optional<size_t> loop;
  int64_t step = 1;
  int64_t span = 1;
  int64_t pad = 0;
  /// A loop that walks those entries, as one walks the channels of a group.
  std::optional<size_t> inner;
  /// If given, step `i` starts at this list's entry `i` instead. The list never falls.
  DimsRef positions;

  /// The first entry that a tile needs, which may lie in the padding, and how many.
  std::pair<int64_t, int64_t> extent(const Box &tile) const;
};

/// A tensor that a nest reads or writes, tile by tile.
struct Stream {
  Placement home;
  llvm::SmallVector<AxisMap, 5> axes;
  /// In SRAM its axes stay in the order that they have in DRAM, and not in their own.
  bool keepsOrder = false;

  /// The part that a tile needs, without the padding. It is never empty.
  Box boxFor(const Box &tile) const;
  /// The most that any tile of this shape needs.
  Dims largestShape(DimsRef tile) const;
  bool dependsOn(size_t loop) const;

  /// Its axes from the outermost in SRAM to the innermost.
  Dims order() const;
  Layout layoutInSram(DimsRef shape) const;
};

struct Loop {
  int64_t extent;
  /// Tiles that are multiples of this fill the hardware.
  int64_t granule = 1;
  int64_t largestTile = 1 << 21;
};

struct Nest {
  llvm::SmallVector<Loop, 6> loops;
  /// The loops from this one on walk channels, and those before it pixels.
  size_t firstChannelLoop = 0;
  /// If the last loop is a sum, the type of its partial sums.
  std::optional<DType> partialType;
  std::vector<Stream> inputs;
  Stream output;
  /// The output is the one input, stored straight from where it was loaded.
  bool onlyMoves = false;

  Dims extents() const;
  /// Whether each stream's part is one block for tiles of this shape.
  bool allows(DimsRef tile) const;
};

} // namespace dx
