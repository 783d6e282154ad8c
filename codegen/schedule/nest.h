// The scheduler's view of a layer: nested loops, and which part of each tensor a tile of them
// needs.
#pragma once

#include "support/views.h"
#include "targets/command.h"

namespace dx {

/// Buffers start on multiples of this, which suits DRAM bursts and the host's cache lines.
constexpr int64_t kAlignment = 64;

/// Where a tensor lies: in a numbered buffer, from `offset` elements on.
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
  /// Its engine takes any strides, so a copy keeps the order that its axes have at home.
  bool keepsOrder = false;
  /// Its engine reads it in DRAM.
  bool staysInDram = false;
  /// Only the last tile of a sum needs it.
  bool atEndOfSum = false;

  /// The part that a tile needs, without the padding. It is never empty.
  Box boxFor(const Box &tile) const;
  Placement partFor(const Box &tile) const { return home.slice(boxFor(tile)); }
  /// The most that any tile of this shape needs.
  Dims largestShape(DimsRef tile) const;
  bool dependsOn(size_t loop) const;

  /// Whether its engine can work on it with the strides that it has at home.
  bool isAddressable() const;
  /// The axes of a compact copy, from the outermost to the innermost.
  Dims order() const;
  Layout compactLayout(DimsRef shape) const;
  int64_t compactBytes(DimsRef tile) const;
};

struct Loop {
  int64_t extent;
  /// Tiles that are multiples of this fill the hardware.
  int64_t granule = 1;
  int64_t largestTile = 1 << 21;
  int64_t smallestTile = 1;
  /// Stripes end on multiples of this where they can, and so meet those of the next layer.
  int64_t stripeUnit = 1;
};

struct Nest {
  /// By which the cost model and the schedule know it, and by which the user does.
  size_t id = 0;
  std::string name;
  /// How many host graphs run before it.
  int phase = 0;
  Engine engine = Engine::Vector;

  llvm::SmallVector<Loop, 6> loops;
  /// The loops from this one on walk channels, and those before it pixels.
  size_t firstChannelLoop = 0;
  /// If the last loop is a sum, the type of its partial sums.
  std::optional<DType> partialType;
  std::vector<Stream> inputs;
  Stream output;

  /// The inputs, and then the output.
  llvm::SmallVector<const Stream *, 8> streams() const;
  Dims extents() const;
  /// The outermost loop over pixels, or over channels, that can be cut with no partial sums.
  std::optional<size_t> rowLoop() const;
  std::optional<size_t> channelLoop() const;
  /// How many rows of an input two neighbouring stripes both need.
  int64_t haloOf(const Stream &input) const;
  bool startsSum(const Box &tile) const { return !partialType || tile.origin.back() == 0; }
  bool endsSum(const Box &tile) const;
  bool needs(const Box &tile, const Stream &stream) const {
    return endsSum(tile) || (!stream.atEndOfSum && &stream != &output);
  }
  /// Those of a tile, in a buffer of their own.
  Placement partialSums(size_t buffer, const Box &tile) const {
    return {buffer, 0, partialType.value(), Layout::rowMajor(output.boxFor(tile).shape)};
  }
  /// Whether each stream's part is one block for tiles of this shape.
  bool allows(DimsRef tile) const;
};

} // namespace dx
