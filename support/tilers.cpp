#include "support/tilers.h"

namespace dx {
namespace {

using Modes = llvm::SmallVector<Layout, 2>;

/// The two halves of each mode that a tiler reaches. The other modes follow the second halves.
struct Halves {
  Modes first;
  Modes second;
};

std::optional<Halves> halvesOf(const Layout &layout, Tiler tiler,
                               std::optional<Layout> (*split)(const Layout &, const Layout &)) {
  Halves halves{.second = layout.modes()};
  if (tiler.size() > halves.second.size())
    return std::nullopt;
  for (auto [mode, tile] : llvm::zip(halves.second, tiler)) {
    std::optional<Layout> both = split(mode, tile);
    if (!both)
      return std::nullopt;
    halves.first.push_back(both->modes()[0]);
    mode = both->modes()[1];
  }
  return halves;
}

std::optional<Layout> logical(std::optional<Halves> halves) {
  if (!halves)
    return std::nullopt;
  for (auto [first, second] : llvm::zip(halves->first, halves->second))
    second = Layout::tuple({first, second});
  return Layout::tuple(halves->second);
}

std::optional<Layout> flat(std::optional<Halves> halves) {
  if (!halves)
    return std::nullopt;
  halves->first.append(halves->second);
  return Layout::tuple(halves->first);
}

std::optional<Layout> tiled(std::optional<Halves> halves) {
  if (halves)
    halves->first = {Layout::tuple(halves->first)};
  return flat(std::move(halves));
}

std::optional<Layout> zipped(std::optional<Halves> halves) {
  if (halves)
    halves->second = {Layout::tuple(halves->second)};
  return tiled(std::move(halves));
}

/// Where the copies of `block` start, with the modes of `pattern`.
std::optional<Layout> copiesOf(const Layout &block, const Layout &pattern) {
  // Any extent that leaves room for the last copy will do, also when the block has gaps.
  std::optional<Layout> room = complement(block, 2 * block.cosize() * pattern.cosize());
  return room ? compose(*room, pattern) : std::nullopt;
}

/// The modes of a block, and those of its copies.
std::optional<Halves> blockAndCopies(const Layout &block, const Layout &pattern) {
  Halves halves{block.modes(), pattern.modes()};
  size_t count = std::max(halves.first.size(), halves.second.size());
  halves.first.resize(count);
  halves.second.resize(count);
  std::optional<Layout> copies = copiesOf(block, Layout::tuple(halves.second));
  if (!copies)
    return std::nullopt;
  halves.second = count == 1 ? Modes{*copies} : copies->modes();
  return halves;
}

} // namespace

int64_t crd2idx(DimsRef coordinate, const Layout &layout) {
  int64_t offset = 0;
  for (auto [index, mode] : llvm::zip_equal(coordinate, layout.modes()))
    offset += mode(index);
  return offset;
}

Dims idx2crd(int64_t offset, const Layout &layout) {
  Dims coordinate;
  for (const Layout &mode : layout.modes()) {
    int64_t index = 0;
    for (const Layout::Leaf &leaf : llvm::reverse(mode.leaves()))
      index = index * leaf.size + (leaf.stride == 0 ? 0 : offset / leaf.stride % leaf.size);
    coordinate.push_back(index);
  }
  return coordinate;
}

std::optional<Layout> logicalDivide(const Layout &layout, Tiler tiler) {
  return logical(halvesOf(layout, tiler, divide));
}

std::optional<Layout> zippedDivide(const Layout &layout, Tiler tiler) {
  return zipped(halvesOf(layout, tiler, divide));
}

std::optional<Layout> tiledDivide(const Layout &layout, Tiler tiler) {
  return tiled(halvesOf(layout, tiler, divide));
}

std::optional<Layout> flatDivide(const Layout &layout, Tiler tiler) {
  return flat(halvesOf(layout, tiler, divide));
}

std::optional<Layout> repeat(const Layout &block, const Layout &pattern) {
  std::optional<Layout> copies = copiesOf(block, pattern);
  return copies ? std::optional(Layout::tuple({block, *copies})) : std::nullopt;
}

std::optional<Layout> logicalProduct(const Layout &layout, Tiler tiler) {
  return logical(halvesOf(layout, tiler, repeat));
}

std::optional<Layout> zippedProduct(const Layout &layout, Tiler tiler) {
  return zipped(halvesOf(layout, tiler, repeat));
}

std::optional<Layout> tiledProduct(const Layout &layout, Tiler tiler) {
  return tiled(halvesOf(layout, tiler, repeat));
}

std::optional<Layout> flatProduct(const Layout &layout, Tiler tiler) {
  return flat(halvesOf(layout, tiler, repeat));
}

std::optional<Layout> blockedProduct(const Layout &block, const Layout &pattern) {
  return logical(blockAndCopies(block, pattern));
}

std::optional<Layout> rakedProduct(const Layout &block, const Layout &pattern) {
  std::optional<Halves> halves = blockAndCopies(block, pattern);
  if (halves)
    std::swap(halves->first, halves->second);
  return logical(std::move(halves));
}

std::optional<Sublayout> localTile(const Layout &layout, Tiler tiler, DimsRef tile) {
  std::optional<Halves> halves = halvesOf(layout, tiler, divide);
  if (!halves)
    return std::nullopt;
  return Sublayout{Layout::tuple(halves->first), crd2idx(tile, Layout::tuple(halves->second))};
}

std::optional<Sublayout> localPartition(const Layout &layout, Tiler tiler, DimsRef place) {
  std::optional<Halves> halves = halvesOf(layout, tiler, divide);
  if (!halves)
    return std::nullopt;
  return Sublayout{Layout::tuple(halves->second), crd2idx(place, Layout::tuple(halves->first))};
}

} // namespace dx
