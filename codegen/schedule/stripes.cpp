#include "codegen/schedule/stripes.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/SmallVectorExtras.h"

namespace dx {

/// Weights come in tiles of this share of SRAM, so that work starts before all of them are there.
static constexpr int64_t kWeightTilesInSram = 16;
/// A loop with fewer steps has its stripes cut further, along the next loop.
static constexpr int64_t kFewSteps = 8;

static Box narrowed(Box box, size_t loop, Span span) {
  box.origin[loop] = span.begin;
  box.shape[loop] = span.size();
  return box;
}

/// Divides a loop into units, and deals them out in `count` nearly equal runs. Some may be empty.
static llvm::SmallVector<Span> evenParts(int64_t extent, int64_t unit, int64_t count) {
  Layout units = tileStarts(extent, unit);
  auto start = [&](int64_t part) {
    int64_t first = ceilDiv(units.size() * part, count);
    return first < units.size() ? units(first) : extent;
  };
  return llvm::map_to_vector(llvm::seq(count),
                             [&](int64_t part) { return Span{start(part), start(part + 1)}; });
}

static void cutRows(const Nest &nest, const Box &box, size_t loop, int64_t parts,
                    std::vector<Box> &stripes) {
  if (parts == 1 || loop == nest.firstChannelLoop)
    return stripes.push_back(box);
  int64_t extent = nest.loops[loop].extent;
  int64_t unit = nest.loops[loop].stripeUnit;
  unit = ceilDiv(extent, unit) < std::min(parts, kFewSteps) ? 1 : unit;
  int64_t count = std::min(parts, ceilDiv(extent, unit));
  int64_t further = count < kFewSteps ? parts / std::gcd(parts, count) : 1;
  for (Span part : evenParts(extent, unit, count))
    cutRows(nest, narrowed(box, loop, part), loop + 1, further, stripes);
}

/// The largest tile that the hardware takes, and whose weights are small enough.
static Dims largestTile(const Problem &problem, const Nest &nest) {
  Dims tile(llvm::map_range(
      nest.loops, [](const Loop &loop) { return std::min(loop.extent, loop.largestTile); }));
  std::optional<size_t> channels = nest.channelLoop();
  if (!channels || !nest.partialType)
    return tile;
  int64_t granule = nest.loops[*channels].granule;
  int64_t each = problem.constantBytes(nest, replaced(tile, *channels, 2 * granule)) -
                 problem.constantBytes(nest, replaced(tile, *channels, granule));
  // A layer with many pixels seldom waits for its weights, and saves commands with larger tiles.
  bool busy = product(DimsRef(tile).take_front(nest.firstChannelLoop)) > 2 * granule;
  int64_t granules =
      (busy ? 2 : 1) * problem.machine.sramBytes / kWeightTilesInSram / std::max<int64_t>(each, 1);
  tile[*channels] = std::min(tile[*channels], granule * std::max<int64_t>(granules, 1));
  return tile;
}

/// For each core, its stripes with all of its channels.
static Shares stripesOf(const Nest &nest, Cut cut, int64_t cores) {
  std::vector<Box> rows;
  cutRows(nest, Box::whole(nest.extents()), 0, cut.stripes * (cut.split == Split::Rows ? cores : 1),
          rows);
  Shares shares(cores);
  for (auto [index, stripe] : llvm::enumerate(rows)) {
    if (cut.split != Split::Channels) {
      shares[cut.split == Split::Rows ? index * cores / rows.size() : 0].push_back(stripe);
      continue;
    }
    size_t loop = nest.channelLoop().value();
    for (auto [core, own] :
         llvm::enumerate(evenParts(nest.loops[loop].extent, nest.loops[loop].granule, cores)))
      if (own.size() > 0)
        shares[core].push_back(narrowed(stripe, loop, own));
  }
  // Every other core works upwards, so that neighbours reach their border at the same time.
  for (int64_t core = 1; cut.split == Split::Rows && core < cores; core += 2)
    std::ranges::reverse(shares[core]);
  return shares;
}

static std::vector<Box> tilesIn(llvm::ArrayRef<Box> stripes, DimsRef largest) {
  std::vector<Box> tiles;
  for (const Box &stripe : stripes) {
    bool small = std::ranges::equal(stripe.shape, largest, std::less_equal());
    for (Box &tile :
         small ? std::vector{Box::whole(stripe.shape)} : tilesOf(stripe.shape, largest)) {
      std::ranges::transform(tile.origin, stripe.origin, tile.origin.begin(), std::plus());
      tiles.push_back(std::move(tile));
    }
  }
  return tiles;
}

Shares cutLayer(const Problem &problem, const Nest &nest, Cut cut) {
  Shares shares = stripesOf(nest, cut, problem.machine.cores);
  Dims largest = largestTile(problem, nest);
  for (std::vector<Box> &share : shares)
    share = tilesIn(share, largest);
  return shares;
}

static void widen(Dims &shape, DimsRef other) {
  for (auto [size, otherSize] : llvm::zip(shape, other))
    size = std::max(size, otherSize);
}

/// Adds what the streams take, for `count` stripes of this shape.
static void addStreams(const Problem &problem, const Nest &nest, DimsRef stripe, int64_t count,
                       CutCost &cost) {
  for (const Stream *stream : nest.streams()) {
    const Buffer &buffer = problem.bufferOf(*stream);
    if (buffer.constant || stream->staysInDram) {
      cost.streamBytes.push_back(0);
      continue;
    }
    Placement part = stream->home.slice(Box::whole(stream->largestShape(stripe)));
    int64_t inPlace =
        buffer.livesInDram
            ? 0
            : roundUp(problem.areaOf(part).rows.size() * buffer.rowBytes(), kAlignment);
    cost.streamBytes.push_back(std::max(inPlace, stream->compactBytes(stripe)));
    if (buffer.livesInDram) {
      int64_t copies = part.layout.size() == stream->home.layout.size() ? 1 : count;
      (stream == &nest.output ? cost.storedBytes : cost.loadedBytes) +=
          copies * problem.trafficOf(*stream, part);
    } else if (nest.haloOf(*stream) > 0) {
      cost.commandBytes += 2 * (count - 1) * problem.machine.frames * problem.machine.commandBytes;
    }
  }
}

CutCost costOf(const Problem &problem, const Nest &nest, Cut cut) {
  const Machine &machine = problem.machine;
  Dims largest = largestTile(problem, nest);
  Dims stripe(nest.loops.size());
  Dims tile(nest.loops.size());
  TileCycles cyclesOf(problem, nest, /*compact=*/false);
  CutCost cost;
  int64_t count = 0;
  for (const std::vector<Box> &stripes : stripesOf(nest, cut, machine.cores)) {
    int64_t cycles = 0;
    for (const Box &box : tilesIn(stripes, largest)) {
      cycles += cyclesOf(box);
      cost.commandBytes += machine.frames * machine.commandBytes;
      widen(tile, box.shape);
    }
    for (const Box &box : stripes)
      widen(stripe, box.shape);
    cost.cycles = std::max(cost.cycles, cycles);
    cost.stripes = std::max(cost.stripes, std::ssize(stripes));
    count += std::ssize(stripes);
  }
  addStreams(problem, nest, stripe, count, cost);
  // Stripes use all the weights again. One pass needs only the tile at work and the next.
  int64_t all = problem.constantBytes(nest, stripe);
  cost.weightBytes = cost.stripes > 1 ? all : std::min(all, 2 * problem.constantBytes(nest, tile));
  return cost;
}

} // namespace dx
