// The layout algebra. A layout `shape:stride` maps a coordinate to its dot product with the
// strides. Its modes may nest. When one number indexes a layout, the leftmost mode runs fastest.
#pragma once

#include "support/shape.h"

#include <optional>

namespace dx {

class Layout {
public:
  struct Leaf {
    int64_t size = 1;
    int64_t stride = 0;
    /// The nesting: how many parentheses open before this leaf, and close after it.
    uint8_t opens = 0;
    uint8_t closes = 0;

    bool operator==(const Leaf &) const = default;
  };

  /// No modes: one element, at offset 0.
  Layout() = default;
  /// A flat layout, with one mode for each size.
  Layout(DimsRef shape, DimsRef strides);
  /// Dense, with the last axis contiguous.
  static Layout rowMajor(DimsRef shape);
  /// A layout whose modes are the given layouts.
  static Layout tuple(llvm::ArrayRef<Layout> modes);

  llvm::SmallVector<Layout, 2> modes() const;
  llvm::ArrayRef<Leaf> leaves() const { return leaves_; }

  /// These five see the leaves, which in a flat layout are the axes of a tensor.
  size_t rank() const { return leaves_.size(); }
  int64_t size(size_t axis) const { return leaves_[axis].size; }
  int64_t stride(size_t axis) const { return leaves_[axis].stride; }
  Dims shape() const;
  Dims strides() const;

  /// The number of coordinates.
  int64_t size() const;
  /// The largest offset plus one.
  int64_t cosize() const;
  /// The offset of the `index`th coordinate.
  int64_t operator()(int64_t index) const;
  /// The offset of a coordinate with one entry for each leaf.
  int64_t offsetOf(DimsRef coordinate) const;

  /// Such as "((2,2),3):((24,2),8)".
  std::string str() const;
  bool operator==(const Layout &) const = default;

private:
  llvm::SmallVector<Leaf, 4> leaves_;
};

/// The same function with the fewest leaves.
Layout coalesce(const Layout &layout);

/// `result(i) = a(b(i))`, with the modes of `b`, which must not overlap. Nothing when the sizes
/// of `a` do not divide as `b` needs.
std::optional<Layout> compose(const Layout &a, const Layout &b);

/// The increasing layout that repeats `layout` to cover the offsets below `extent`.
std::optional<Layout> complement(const Layout &layout, int64_t extent);

/// Two modes: the elements of `layout` that `tile` picks, then the tiles. The last may overhang.
std::optional<Layout> divide(const Layout &layout, const Layout &tile);

} // namespace dx
