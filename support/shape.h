#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <numeric>
#include <string>

namespace dx {

/// One integer for each axis: sizes, strides, coordinates or a permutation.
using Dims = llvm::SmallVector<int64_t, 5>;
using DimsRef = llvm::ArrayRef<int64_t>;

/// A block of a tensor.
struct Box {
  Dims origin;
  Dims shape;

  static Box whole(DimsRef shape) { return {Dims(shape.size(), 0), Dims(shape)}; }
  bool operator==(const Box &) const = default;
};

constexpr int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t roundUp(int64_t a, int64_t multiple) { return ceilDiv(a, multiple) * multiple; }

inline int64_t product(DimsRef dims) {
  return std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies());
}

/// `result[i] = dims[order[i]]`, as in NumPy's transpose.
inline Dims permuted(DimsRef dims, DimsRef order) {
  Dims result;
  for (int64_t axis : order)
    result.push_back(dims[axis]);
  return result;
}

inline Dims identityOrder(size_t rank) {
  Dims order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

inline Dims inverseOrder(DimsRef order) {
  Dims inverse(order.size());
  for (auto [position, axis] : llvm::enumerate(order))
    inverse[axis] = static_cast<int64_t>(position);
  return inverse;
}

/// The order that moves one axis to another position, and keeps the order of the rest.
inline Dims movingAxis(size_t rank, size_t from, size_t to) {
  Dims order = identityOrder(rank);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, static_cast<int64_t>(from));
  return order;
}

/// The order that moves axis 1 to the end: NCHW to NHWC, for any rank from 2.
inline Dims channelsLastOrder(size_t rank) { return movingAxis(rank, 1, rank - 1); }

inline Dims joined(std::initializer_list<DimsRef> parts) {
  Dims dims;
  for (DimsRef part : parts)
    dims.append(part.begin(), part.end());
  return dims;
}

/// `dims` with one entry changed.
inline Dims replaced(DimsRef dims, size_t axis, int64_t value) {
  Dims result(dims);
  result[axis] = value;
  return result;
}

/// `shape` with axes of size 1 in front, up to `rank`.
inline Dims withRank(DimsRef shape, size_t rank) {
  Dims result(rank - shape.size(), 1);
  result.append(shape.begin(), shape.end());
  return result;
}

/// Such as "1x3x224x224", with "?" for an open size.
inline std::string shapeText(DimsRef shape) {
  std::string text;
  for (int64_t size : shape)
    text += (text.empty() ? "" : "x") + (size < 0 ? "?" : std::to_string(size));
  return text.empty() ? "scalar" : text;
}

/// Steps `index` to the next coordinate of `shape`, last axis first. False after the last one.
inline bool nextIndex(llvm::MutableArrayRef<int64_t> index, DimsRef shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis])
      return true;
    index[axis] = 0;
  }
  return false;
}

} // namespace dx
