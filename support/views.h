// Views of tensors, derived from the layout algebra. Layouts here are flat, with a mode for each
// axis.
#pragma once

#include "support/tilers.h"

#include <vector>

namespace dx {

Layout transposed(const Layout &layout, DimsRef order);

/// The first `shape` elements along each axis, `steps` apart if given.
Layout cropped(const Layout &layout, DimsRef shape, DimsRef steps = {});

/// Repeats axes of size 1 up to `shape`, which may also have more axes in front.
Layout broadcasted(const Layout &layout, DimsRef shape);

/// The same elements in the same row-major order. Nothing when strides cannot express that.
std::optional<Layout> reshaped(const Layout &layout, DimsRef shape);

/// Likewise, but an axis may take several strides: a flat layout for each axis of `shape`.
std::optional<llvm::SmallVector<Layout, 2>> reshapedInRuns(const Layout &layout, DimsRef shape);

/// Makes two axes of one: the windows that start `step` apart, and the `size` entries of each.
Layout windowed(const Layout &layout, size_t axis, int64_t size, int64_t step);

/// The axes by their strides, the largest first.
Dims memoryOrder(const Layout &layout);

bool isDense(const Layout &layout);

/// Merges neighbouring axes wherever all the layouts, which share one shape, allow it.
void coalesceTogether(llvm::ArrayRef<Layout *> layouts);

/// Where the tiles along an axis start.
Layout tileStarts(int64_t extent, int64_t tile);

/// One of the tiles of this shape, by its index along each axis.
Sublayout tileAt(const Layout &layout, DimsRef tile, DimsRef index);

/// Cuts `shape` into tiles, in row-major order. Those at the far edges may be smaller.
std::vector<Box> tilesOf(DimsRef shape, DimsRef tile);

/// A layout as contiguous runs of equal length.
struct Runs {
  int64_t length;
  /// Where the runs start.
  Layout starts;

  explicit Runs(const Layout &layout);
  Runs(int64_t length, Layout starts) : length(length), starts(std::move(starts)) {}
  int64_t count() const { return starts.size(); }

  /// Calls `visit(offset)` for each run, in row-major order.
  template <class Visit>
  void forEach(Visit &&visit) const {
    Dims shape = starts.shape();
    Dims index(shape.size() - 1, 0);
    do {
      int64_t offset = starts.offsetOf(index);
      for (int64_t i = 0; i < shape.back(); ++i)
        visit(offset + i * starts.leaves().back().stride);
    } while (nextIndex(index, shape));
  }
};

} // namespace dx
