#include "codegen/schedule/nest.h"

namespace dx {

std::pair<int64_t, int64_t> AxisMap::extent(const Box &tile) const {
  size_t outer = loop.value();
  if (!positions.empty()) {
    DimsRef own = positions.drop_front(tile.origin[outer]).take_front(tile.shape[outer]);
    return {own.front(), own.back() + span - own.front()};
  }
  return {tile.origin[outer] * step - pad + (inner ? tile.origin[*inner] : 0),
          (tile.shape[outer] - 1) * step + (inner ? tile.shape[*inner] : span)};
}

Box Stream::boxFor(const Box &tile) const {
  Box box = Box::whole(home.layout.shape());
  for (auto [map, origin, size] : llvm::zip_equal(axes, box.origin, box.shape)) {
    if (!map.loop)
      continue;
    auto [first, count] = map.extent(tile);
    origin = std::clamp<int64_t>(first, 0, size - 1);
    size = std::clamp<int64_t>(first + count, origin + 1, size) - origin;
  }
  return box;
}

Dims Stream::largestShape(DimsRef tile) const {
  Dims shape = home.layout.shape();
  for (auto [map, size] : llvm::zip_equal(axes, shape)) {
    if (!map.loop)
      continue;
    // Only with a list of positions do tiles differ.
    Box box = Box::whole(tile);
    int64_t largest = 0;
    do
      largest = std::max(largest, map.extent(box).second);
    while ((box.origin[*map.loop] += tile[*map.loop]) < std::ssize(map.positions));
    size = std::min(size, largest);
  }
  return shape;
}

bool Stream::dependsOn(size_t loop) const {
  return llvm::any_of(axes,
                      [&](const AxisMap &map) { return map.loop == loop || map.inner == loop; });
}

Dims Stream::order() const {
  Dims order = identityOrder(axes.size());
  if (keepsOrder)
    std::ranges::stable_sort(order, std::greater(),
                             [&](int64_t axis) { return home.layout.stride(axis); });
  return order;
}

Layout Stream::layoutInSram(DimsRef shape) const {
  if (!keepsOrder)
    return Layout::rowMajor(shape);
  return transposed(Layout::rowMajor(permuted(shape, order())), inverseOrder(order()));
}

Dims Nest::extents() const {
  return Dims(llvm::map_range(loops, [](const Loop &loop) { return loop.extent; }));
}

bool Nest::allows(DimsRef tile) const {
  auto isOneBlock = [&](const AxisMap &map) {
    return !map.inner || tile[map.loop.value()] == 1 ||
           tile[*map.inner] == loops[*map.inner].extent;
  };
  return llvm::all_of(inputs,
                      [&](const Stream &stream) { return llvm::all_of(stream.axes, isOneBlock); });
}

} // namespace dx
