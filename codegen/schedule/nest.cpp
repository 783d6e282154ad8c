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

bool Stream::isAddressable() const {
  const Layout::Leaf &channels = home.layout.leaves().back();
  return keepsOrder || channels.size == 1 || channels.stride == 1;
}

Dims Stream::order() const {
  return keepsOrder ? memoryOrder(home.layout) : identityOrder(axes.size());
}

Layout Stream::compactLayout(DimsRef shape) const {
  if (!keepsOrder)
    return Layout::rowMajor(shape);
  return transposed(Layout::rowMajor(permuted(shape, order())), inverseOrder(order()));
}

int64_t Stream::compactBytes(DimsRef tile) const {
  return staysInDram ? 0 : roundUp(product(largestShape(tile)) * bytesOf(home.type), kAlignment);
}

llvm::SmallVector<const Stream *, 8> Nest::streams() const {
  llvm::SmallVector<const Stream *, 8> all(llvm::make_pointer_range(inputs));
  all.push_back(&output);
  return all;
}

std::optional<size_t> Nest::rowLoop() const {
  for (size_t loop = 0; loop < firstChannelLoop; ++loop)
    if (loops[loop].extent > 1)
      return loop;
  return std::nullopt;
}

std::optional<size_t> Nest::channelLoop() const {
  for (size_t loop = firstChannelLoop; loop + (partialType ? 1 : 0) < loops.size(); ++loop)
    if (loops[loop].extent > loops[loop].smallestTile)
      return loop;
  return std::nullopt;
}

int64_t Nest::haloOf(const Stream &input) const {
  std::optional<size_t> loop = rowLoop();
  for (const AxisMap &map : input.axes)
    if (loop && map.loop == loop)
      return std::max<int64_t>(0, map.span - map.step);
  return 0;
}

bool Nest::endsSum(const Box &tile) const {
  return !partialType || tile.origin.back() + tile.shape.back() == loops.back().extent;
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
