// The scheduler sees a buffer as a matrix, with a row for each pixel and a column for each channel.
// What a tile reads or writes is then a rectangle.
#pragma once

#include "codegen/schedule/nest.h"

namespace dx {

struct Span {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return std::max<int64_t>(0, end - begin); }
  Span operator&(Span other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  /// The smallest span that holds both.
  Span operator|(Span other) const {
    return {std::min(begin, other.begin), std::max(end, other.end)};
  }
  auto operator<=>(const Span &) const = default;
};

struct Area {
  Span rows;
  Span columns;

  int64_t size() const { return rows.size() * columns.size(); }
  Area operator&(const Area &other) const { return {rows & other.rows, columns & other.columns}; }
  bool overlaps(const Area &other) const { return (*this & other).size() > 0; }
  bool contains(const Area &other) const { return (*this & other) == other; }
  bool operator==(const Area &) const = default;
};

/// The smallest area that holds a view of a buffer with so many columns.
Area areaOf(const Placement &view, int64_t columns);

/// The same elements, in as few areas as joining neighbours gives.
llvm::SmallVector<Area> joinAreas(llvm::SmallVector<Area> areas);

} // namespace dx
