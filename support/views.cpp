#include "support/views.h"

namespace dx {

/// Tensors run fastest along their last axis, and the algebra along its first.
static Layout reversed(const Layout &layout) {
  return {Dims(llvm::reverse(layout.shape())), Dims(llvm::reverse(layout.strides()))};
}

Layout transposed(const Layout &layout, DimsRef order) {
  return {permuted(layout.shape(), order), permuted(layout.strides(), order)};
}

Layout cropped(const Layout &layout, DimsRef shape, DimsRef steps) {
  Dims strides = layout.strides();
  for (auto [stride, step] : llvm::zip(strides, steps))
    stride *= step;
  return {shape, strides};
}

Layout broadcasted(const Layout &layout, DimsRef shape) {
  Dims strides(shape.size() - layout.rank(), 0);
  for (const Layout::Leaf &leaf : layout.leaves())
    strides.push_back(leaf.size == shape[strides.size()] ? leaf.stride : 0);
  return {shape, strides};
}

std::optional<Layout> reshaped(const Layout &layout, DimsRef shape) {
  std::optional<Layout> result = compose(reversed(layout), reversed(Layout::rowMajor(shape)));
  if (!result || result->rank() != shape.size())
    return std::nullopt;
  return reversed(*result);
}

std::optional<llvm::SmallVector<Layout, 2>> reshapedInRuns(const Layout &layout, DimsRef shape) {
  std::optional<Layout> result = compose(reversed(layout), reversed(Layout::rowMajor(shape)));
  if (!result)
    return std::nullopt;
  llvm::SmallVector<Layout, 2> axes =
      shape.size() == 1 ? llvm::SmallVector<Layout, 2>{*result} : result->modes();
  std::ranges::reverse(axes);
  llvm::transform(axes, axes.begin(), reversed);
  return axes;
}

Layout windowed(const Layout &layout, size_t axis, int64_t size, int64_t step) {
  llvm::SmallVector<Layout, 2> axes = layout.modes();
  int64_t count = (layout.size(axis) - size) / step + 1;
  Layout windows = compose(axes[axis], Layout({count}, {step})).value();
  axes[axis] = compose(axes[axis], Layout({size}, {1})).value();
  axes.insert(axes.begin() + axis, windows);
  return Layout::tuple(axes);
}

Dims memoryOrder(const Layout &layout) {
  Dims order = identityOrder(layout.rank());
  std::ranges::stable_sort(order, std::greater(),
                           [&](int64_t axis) { return layout.stride(axis); });
  return order;
}

bool isDense(const Layout &layout) { return Runs(layout).count() == 1; }

void coalesceTogether(llvm::ArrayRef<Layout *> layouts) {
  // An axis survives where any layout's coalesced form starts one.
  Dims cuts = {layouts.front()->size()};
  for (const Layout *layout : layouts) {
    int64_t elements = 1;
    for (int64_t size : coalesce(reversed(*layout)).shape())
      cuts.push_back(elements *= size);
  }
  std::ranges::sort(cuts, std::greater());
  cuts.erase(llvm::unique(cuts), cuts.end());
  for (size_t axis = 0; axis + 1 < cuts.size(); ++axis)
    cuts[axis] /= cuts[axis + 1];
  for (Layout *layout : layouts)
    *layout = reshaped(*layout, cuts).value();
}

Layout tileStarts(int64_t extent, int64_t tile) {
  return divide(Layout({extent}, {1}), Layout({tile}, {1})).value().modes()[1];
}

Sublayout tileAt(const Layout &layout, DimsRef tile, DimsRef index) {
  return localTile(layout, Layout(tile, Dims(tile.size(), 1)).modes(), index).value();
}

std::vector<Box> tilesOf(DimsRef shape, DimsRef tile) {

  llvm::SmallVector<Layout, 5> origins;
  Dims counts;
  for (auto [size, step] : llvm::zip_equal(shape, tile)) {
    origins.push_back(tileStarts(size, step));
    counts.push_back(origins.back().size());
  }
  std::vector<Box> tiles;
  Dims index(shape.size(), 0);
  do {
    Box &box = tiles.emplace_back();
    for (auto [axis, origin] : llvm::enumerate(origins)) {
      box.origin.push_back(origin(index[axis]));
      box.shape.push_back(std::min(tile[axis], shape[axis] - box.origin.back()));
    }
  } while (nextIndex(index, counts));
  return tiles;
}

Runs::Runs(const Layout &layout) {
  Layout merged = coalesce(reversed(layout));
  size_t inner = merged.rank() > 0 && merged.stride(0) == 1 ? 1 : 0;
  length = inner ? merged.size(0) : 1;
  starts = merged.rank() == inner ? Layout({1}, {0})
                                  : reversed({DimsRef(merged.shape()).drop_front(inner),
                                              DimsRef(merged.strides()).drop_front(inner)});
}

} // namespace dx
