// The rest of the layout algebra: coordinates, and the divides and products that tile a layout.
// A *tiler* has a layout for each of the first modes of the layout that it applies to. Each
// function gives nothing where compose or complement would.
#pragma once

#include "support/layout.h"

namespace dx {

using Tiler = llvm::ArrayRef<Layout>;

/// The offset of a coordinate that has one index for each mode, however that mode nests.
int64_t crd2idx(DimsRef coordinate, const Layout &layout);

/// The inverse of crd2idx, for a layout that covers each offset below its size once.
Dims idx2crd(int64_t offset, const Layout &layout);

/// Divides mode by mode. With a tiler (M, N), a layout (m, n, l) becomes:
///
///     logical  ((M, m/M), (N, n/N), l)
///     zipped   ((M, N), (m/M, n/N, l))
///     tiled    ((M, N), m/M, n/N, l)
///     flat     (M, N, m/M, n/N, l)
///
/// The last tile along a mode may overhang.
std::optional<Layout> logicalDivide(const Layout &layout, Tiler tiler);
std::optional<Layout> zippedDivide(const Layout &layout, Tiler tiler);
std::optional<Layout> tiledDivide(const Layout &layout, Tiler tiler);
std::optional<Layout> flatDivide(const Layout &layout, Tiler tiler);

/// Two modes: `block`, then its copies, which lie in the order that `pattern` gives.
std::optional<Layout> repeat(const Layout &block, const Layout &pattern);

/// Repeats mode by mode. With a tiler (M, N), a layout (m, n, l) becomes:
///
///     logical  ((m, M), (n, N), l)
///     zipped   ((m, n), (M, N, l))
///     tiled    ((m, n), M, N, l)
///     flat     (m, n, M, N, l)
std::optional<Layout> logicalProduct(const Layout &layout, Tiler tiler);
std::optional<Layout> zippedProduct(const Layout &layout, Tiler tiler);
std::optional<Layout> tiledProduct(const Layout &layout, Tiler tiler);
std::optional<Layout> flatProduct(const Layout &layout, Tiler tiler);

/// Repeats a block (m, n) as a whole in a pattern (M, N). The copies lie side by side,
/// ((m, M), (n, N)), or are interleaved, ((M, m), (N, n)). Missing modes have size 1.
std::optional<Layout> blockedProduct(const Layout &block, const Layout &pattern);
std::optional<Layout> rakedProduct(const Layout &block, const Layout &pattern);

/// Some elements of a layout: those of `layout`, from `offset` on.
struct Sublayout {
  Layout layout;
  int64_t offset = 0;
};

/// One tile of the zipped divide. `tile` has an index for each mode of `layout`.
std::optional<Sublayout> localTile(const Layout &layout, Tiler tiler, DimsRef tile);

/// One place in every tile of the zipped divide. `place` has an index for each mode of the tiler.
std::optional<Sublayout> localPartition(const Layout &layout, Tiler tiler, DimsRef place);

} // namespace dx
