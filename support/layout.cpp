#include "support/layout.h"

#include <cassert>

namespace dx {

Layout::Layout(DimsRef shape, DimsRef strides) {
  for (auto [size, stride] : llvm::zip_equal(shape, strides))
    leaves_.push_back({size, stride});
}

Layout Layout::rowMajor(DimsRef shape) {
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;)
    strides[axis - 1] = strides[axis] * shape[axis];
  return {shape, strides};
}

Layout Layout::tuple(llvm::ArrayRef<Layout> modes) {
  Layout result;
  for (const Layout &mode : modes) {
    size_t first = result.leaves_.size();
    if (mode.leaves_.empty())
      result.leaves_.emplace_back();
    result.leaves_.append(mode.leaves_);
    if (mode.rank() > 1) {
      ++result.leaves_[first].opens;
      ++result.leaves_.back().closes;
    }
  }
  return result;
}

llvm::SmallVector<Layout, 2> Layout::modes() const {
  llvm::SmallVector<Layout, 2> result;
  int depth = 0;
  for (Leaf leaf : leaves_) {
    bool starts = depth == 0;
    depth += leaf.opens - leaf.closes;
    if (starts)
      result.emplace_back();
    if (starts && leaf.opens > 0)
      --leaf.opens;
    if (depth == 0 && leaf.closes > 0)
      --leaf.closes;
    result.back().leaves_.push_back(leaf);
  }
  return result;
}

Dims Layout::shape() const {
  return Dims(llvm::map_range(leaves_, [](const Leaf &leaf) { return leaf.size; }));
}

Dims Layout::strides() const {
  return Dims(llvm::map_range(leaves_, [](const Leaf &leaf) { return leaf.stride; }));
}

int64_t Layout::size() const {
  int64_t count = 1;
  for (const Leaf &leaf : leaves_)
    count *= leaf.size;
  return count;
}

int64_t Layout::cosize() const {
  int64_t last = 0;
  for (const Leaf &leaf : leaves_)
    last += std::max<int64_t>(0, (leaf.size - 1) * leaf.stride);
  return last + 1;
}

int64_t Layout::operator()(int64_t index) const {
  int64_t offset = 0;
  for (const Leaf &leaf : leaves_) {
    // The last leaf goes on past its size, as the overhang of a ragged tile needs.
    offset += (&leaf == &leaves_.back() ? index : index % leaf.size) * leaf.stride;
    index /= leaf.size;
  }
  return offset;
}

int64_t Layout::offsetOf(DimsRef coordinate) const {
  int64_t offset = 0;
  for (auto [leaf, position] : llvm::zip(leaves_, coordinate))
    offset += position * leaf.stride;
  return offset;
}

std::string Layout::str() const {
  auto side = [&](int64_t Leaf::*field) {
    std::string text;
    for (const Leaf &leaf : leaves_)
      text += (text.empty() ? "" : ",") + std::string(leaf.opens, '(') +
              std::to_string(leaf.*field) + std::string(leaf.closes, ')');
    return "(" + text + ")";
  };
  return side(&Leaf::size) + ":" + side(&Leaf::stride);
}

Layout coalesce(const Layout &layout) {
  Dims shape;
  Dims strides;
  for (const Layout::Leaf &leaf : layout.leaves()) {
    if (leaf.size == 1)
      continue;
    if (!shape.empty() && leaf.stride == shape.back() * strides.back()) {
      shape.back() *= leaf.size;
    } else {
      shape.push_back(leaf.size);
      strides.push_back(leaf.stride);
    }
  }
  return {shape, strides};
}

/// Takes `count` elements, `step` apart, from the coalesced layout `a`. Adds to `reach` the
/// highest coordinate that they have in each of its leaves.
static std::optional<Layout> take(const Layout &a, int64_t count, int64_t step, Dims &reach) {
  Dims shape;
  Dims strides;
  for (auto [leaf, highest] : llvm::zip_equal(a.leaves(), reach)) {
    if (&leaf == &a.leaves().back() || (count - 1) * step < leaf.size) {
      highest += (count - 1) * step;
      shape.push_back(count);
      strides.push_back(step * leaf.stride);
      return Layout(shape, strides);
    }
    if (step % leaf.size == 0) {
      step /= leaf.size;
      continue;
    }
    int64_t taken = leaf.size / step;
    if (leaf.size % step != 0 || count % taken != 0)
      return std::nullopt;
    highest += (taken - 1) * step;
    shape.push_back(taken);
    strides.push_back(step * leaf.stride);
    count /= taken;
    step = 1;
  }
  return Layout({count}, {0});
}

static std::optional<Layout> takeModes(const Layout &a, const Layout &b, Dims &reach) {
  if (b.rank() == 1)
    return take(a, b.size(0), b.stride(0), reach);
  llvm::SmallVector<Layout, 4> modes;
  for (const Layout &mode : b.modes()) {
    std::optional<Layout> composed = takeModes(a, mode, reach);
    if (!composed)
      return std::nullopt;
    modes.push_back(*composed);
  }
  return Layout::tuple(modes);
}

std::optional<Layout> compose(const Layout &a, const Layout &b) {
  Layout merged = coalesce(a);
  Dims reach(merged.rank(), 0);
  std::optional<Layout> result = takeModes(merged, b, reach);
  // Modes that each fit in a leaf may together carry into the next, which strides cannot express.
  for (size_t axis = 0; axis + 1 < merged.rank(); ++axis)
    if (reach[axis] >= merged.size(axis))
      return std::nullopt;
  return result;
}

std::optional<Layout> complement(const Layout &layout, int64_t extent) {
  llvm::SmallVector<Layout::Leaf, 4> leaves(layout.leaves());
  llvm::erase_if(leaves, [](const auto &leaf) { return leaf.size == 1 || leaf.stride == 0; });
  std::ranges::sort(leaves, {}, &Layout::Leaf::stride);
  Dims shape;
  Dims strides;
  int64_t covered = 1;
  for (const Layout::Leaf &leaf : leaves) {
    if (leaf.stride < 0 || leaf.stride % covered != 0)
      return std::nullopt;
    shape.push_back(leaf.stride / covered);
    strides.push_back(covered);
    covered = leaf.size * leaf.stride;
  }
  shape.push_back(ceilDiv(extent, covered));
  strides.push_back(covered);
  return coalesce({shape, strides});
}

std::optional<Layout> divide(const Layout &layout, const Layout &tile) {
  std::optional<Layout> rest = complement(tile, layout.size());
  return rest ? compose(layout, Layout::tuple({tile, *rest})) : std::nullopt;
}

} // namespace dx
