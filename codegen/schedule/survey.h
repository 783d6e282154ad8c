// What the search for groups needs to know of each layer and each buffer, at each depth.
//
// A depth says how many stripes each layer of a group takes. Some depths bring the bytes of a
// stripe down to a share of SRAM. Others bring its cycles down, so that the engines alternate
// evenly.
#pragma once

#include "codegen/schedule/stripes.h"
#include "codegen/schedule/tiling.h"

namespace dx {

/// At depth d a stripe has SRAM / 2^d bytes. From there on it has these cycles.
constexpr size_t kByteDepths = 9;
constexpr std::array<int64_t, 5> kStripeCycles = {16384, 8192, 4096, 2048, 1024};
constexpr size_t kDepths = kByteDepths + kStripeCycles.size();

struct LayerFacts {
  llvm::SmallVector<size_t, 2> producers;
  std::array<Cut, kDepths> cuts;
  std::array<CutCost, kDepths> costs;
  /// Set if no cut fits.
  std::optional<Tiling> tiling;
  /// The buffers in SRAM that it is the first to use, and the last.
  llvm::SmallVector<size_t, 1> opens;
  llvm::SmallVector<size_t, 2> closes;
  /// The bytes of the buffers that are alive when it starts.
  int64_t aliveBefore = 0;
};

/// For a buffer in SRAM. Bytes are those in one core.
struct BufferFacts {
  size_t first = 0;
  size_t last = 0;
  int64_t bytes = 0;
  /// What stays alive from stripe to stripe, if the buffer lies inside a group.
  std::array<int64_t, kDepths> heldBytes{};
};

struct Survey {
  std::vector<LayerFacts> layers;
  std::vector<BufferFacts> buffers;

  int64_t bytesOf(llvm::ArrayRef<size_t> some) const;
};

/// For each layer, its tiling if a survey has needed one. They are slow to find, and suit every
/// plan.
using Tilings = std::vector<std::optional<Tiling>>;

/// Also moves to DRAM the buffers of tiled layers, and those that an engine cannot address.
/// `sparesProducts` is as in GroupOptions.
Survey surveyOf(Problem &problem, llvm::ArrayRef<Split> splits, bool sparesProducts,
                Tilings &tilings);

} // namespace dx
