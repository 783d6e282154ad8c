// The search starts from the whole layer. It cuts whichever loop costs least until the buffers fit
// SRAM, and then tries other sizes for one loop at a time for as long as that saves cycles.
// That way seldom cuts a sum, whose first cut takes more memory. So it also grows a small tile.
#include "codegen/schedule/tiling.h"

#include "support/error.h"

#include <map>

namespace dx {
namespace {

struct Estimate {
  Tiling tiling;
  double cycles = std::numeric_limits<double>::infinity();
};

/// The tile sizes worth trying, largest first: those that cut the loop into even parts.
Dims sizesFor(const Loop &loop, int64_t cores) {
  Dims sizes;
  for (int64_t parts = 1; sizes.empty() || sizes.back() > loop.smallestTile;
       parts = parts < 6 ? parts + 1 : roundUp(parts * 5 / 4, cores)) {
    int64_t size = std::max(ceilDiv(loop.extent, parts), loop.smallestTile);
    if (2 * size > loop.granule)
      size = std::min(roundUp(size, loop.granule), loop.extent);
    if (size <= loop.largestTile && (sizes.empty() || size < sizes.back()))
      sizes.push_back(size);
  }
  return sizes;
}

class Search {
public:
  Search(const Problem &problem, const Nest &nest)
      : problem_(problem), machine_(problem.machine), nest_(nest), streams_(nest.streams()) {
    for (const Loop &loop : nest.loops)
      sizes_.push_back(sizesFor(loop, machine_.cores));
    Dims order = identityOrder(nest.loops.size());
    orders_.push_back(order);
    std::rotate(order.begin(), order.begin() + nest.firstChannelLoop,
                order.end() - (nest.partialType ? 1 : 0));
    orders_.push_back(order);
    llvm::erase_if(streams_, [](const Stream *stream) { return stream->staysInDram; });
  }

  Tiling run() {
    Estimate best = shrinkToFit(
        estimate(Dims(llvm::map_range(sizes_, [](DimsRef sizes) { return sizes[0]; }))));
    if (!fits(best))
      throw Error("it does not fit SRAM",
                  std::format("its smallest tile needs {} bytes, and a core has {}",
                              best.tiling.sramBytes, machine_.sramBytes),
                  "choose a target with more SRAM, or give the layer a smaller window");
    best = improve(best);
    Estimate grown = shrinkToFit(estimate(oneGranule()));
    return fits(grown) ? std::ranges::min(best, improve(grown), {}, &Estimate::cycles).tiling
                       : best.tiling;
  }

private:
  bool fits(const Estimate &estimate) const {
    return estimate.tiling.sramBytes <= machine_.sramBytes;
  }

  /// The smallest tile that fills the hardware.
  Dims oneGranule() const {
    Dims tile;
    for (auto [loop, sizes] : llvm::zip(nest_.loops, sizes_))
      tile.push_back(std::ranges::min(
          sizes, {}, [granule = loop.granule](int64_t size) { return std::abs(size - granule); }));
    return tile;
  }

  Estimate improve(Estimate best) {
    for (double before = best.cycles + 1; best.cycles < before;) {
      before = best.cycles;
      for (size_t loop = 0; loop < sizes_.size(); ++loop)
        best = retile(best, loop);
    }
    return best;
  }

  /// Cuts one loop by about half. The best cut saves much memory for few cycles.
  std::optional<Estimate> shrink(const Estimate &current, std::optional<size_t> kept) {
    std::optional<Estimate> best;
    auto burden = [](const Estimate &e) {
      return e.cycles * static_cast<double>(e.tiling.sramBytes);
    };
    for (auto [loop, sizes] : llvm::enumerate(sizes_)) {
      int64_t size = current.tiling.tile[loop];
      const auto *smaller =
          llvm::find_if(sizes, [&](int64_t other) { return 3 * other <= 2 * size; });
      if (loop == kept || smaller == sizes.end() ||
          !nest_.allows(replaced(current.tiling.tile, loop, *smaller)))
        continue;
      Estimate next = estimate(replaced(current.tiling.tile, loop, *smaller));
      if (!best || burden(next) < burden(*best))
        best = next;
    }
    return best;
  }

  /// As far as that can be done without cutting the loop that is `kept`.
  Estimate shrinkToFit(Estimate current, std::optional<size_t> kept = std::nullopt) {
    while (!fits(current)) {
      std::optional<Estimate> smaller = shrink(current, kept);
      if (!smaller)
        break;
      current = *smaller;
    }
    return current;
  }

  Estimate retile(Estimate best, size_t loop) {
    for (int64_t size : sizes_[loop]) {
      Dims tile = replaced(best.tiling.tile, loop, size);
      if (!nest_.allows(tile))
        continue;
      // A tile that starves the hardware may grow at the others' cost.
      bool fills = size <= std::max(2 * nest_.loops[loop].granule, 4 * best.tiling.tile[loop]);
      Estimate next = fills ? shrinkToFit(estimate(tile), loop) : estimate(tile);
      if (fits(next) && next.cycles < best.cycles)
        best = next;
      // Smaller tiles only get worse from here.
      if (next.cycles > 2 * best.cycles && size < best.tiling.tile[loop])
        break;
    }
    return best;
  }

  /// The better of the loop orders.
  const Estimate &estimate(const Dims &tile) {
    auto [entry, added] = estimates_.try_emplace(tile);
    if (!added)
      return entry->second;
    Dims traffic;
    for (const Stream *stream : streams_)
      traffic.push_back(
          problem_.trafficOf(*stream, stream->home.slice(Box::whole(stream->largestShape(tile)))));
    int64_t compute = problem_.costs->computeCycles(nest_, Box::whole(tile), /*compact=*/true);
    Estimate first = estimateInOrder({tile, orders_[0]}, compute, traffic);
    Estimate second = estimateInOrder({tile, orders_[1]}, compute, traffic);
    auto merit = [&](const Estimate &e) {
      return std::pair(e.tiling.sramBytes > machine_.sramBytes, e.cycles);
    };
    return entry->second = merit(second) < merit(first) ? second : first;
  }

  /// How often one core that did everything would have to move the stream.
  static int64_t transfersOf(const Stream &stream, DimsRef trips, DimsRef order) {
    int64_t transfers = 1;
    int64_t steps = 1;
    for (int64_t loop : order) {
      steps *= trips[loop];
      if (trips[loop] > 1 && stream.dependsOn(loop))
        transfers = steps;
    }
    return transfers;
  }

  Estimate estimateInOrder(Tiling tiling, int64_t compute, DimsRef traffic) const {
    Dims trips;
    for (auto [loop, size] : llvm::zip(nest_.loops, tiling.tile))
      trips.push_back(ceilDiv(loop.extent, size));
    int64_t steps = product(trips);
    int64_t depth = nest_.partialType ? trips.back() : 1;
    int64_t cores = std::min(machine_.cores, steps / depth);
    int64_t coreSteps = ceilDiv(steps / depth, cores) * depth;

    Estimate result{tiling};
    double bytes = static_cast<double>(steps * machine_.frames * machine_.commandBytes);
    double exposed = 0;
    for (auto [stream, each] : llvm::zip(streams_, traffic)) {
      int64_t transfers = transfersOf(*stream, trips, tiling.order);
      // While one tile is computed, the DMA works on a second buffer.
      int64_t buffers = transfers > 1 && coreSteps > 1 ? 2 : 1;
      // Each core starts with a copy of its own.
      bool isOutput = stream == &nest_.output;
      bytes += static_cast<double>(each *
                                   (isOutput ? transfers : std::min(steps, transfers + cores - 1)));
      exposed += static_cast<double>(each * cores);
      result.tiling.sramBytes += buffers * stream->compactBytes(tiling.tile);
    }
    if (depth > 1)
      result.tiling.sramBytes += partialSumBytes(nest_, tiling.tile);
    // The first loads and the last store overlap nothing. The rest overlaps the arithmetic.
    auto rate = static_cast<double>(machine_.dramBytesPerCycle);
    double hidden = std::max(0.0, bytes - exposed) / rate;
    result.cycles = exposed / rate + std::max(static_cast<double>(coreSteps * compute),
                                              hidden + static_cast<double>(compute));
    return result;
  }

  const Problem &problem_;
  const Machine &machine_;
  const Nest &nest_;
  llvm::SmallVector<const Stream *, 8> streams_;
  std::vector<Dims> sizes_;
  std::vector<Dims> orders_;
  std::map<Dims, Estimate> estimates_;
};

} // namespace

int64_t partialSumBytes(const Nest &nest, DimsRef tile) {
  return roundUp(product(nest.output.largestShape(tile)) * bytesOf(nest.partialType.value()),
                 kAlignment);
}

Tiling chooseTiling(const Problem &problem, const Nest &nest) {
  return concerning(nest.name, [&] { return Search(problem, nest).run(); });
}

Shares distribute(const Nest &nest, const Tiling &tiling, int64_t cores) {
  std::vector<Box> tiles =
      tilesOf(permuted(nest.extents(), tiling.order), permuted(tiling.tile, tiling.order));
  int64_t depth = nest.partialType ? ceilDiv(nest.loops.back().extent, tiling.tile.back()) : 1;
  int64_t sums = std::ssize(tiles) / depth;
  Dims undo = inverseOrder(tiling.order);
  Shares shares(cores);
  for (auto [index, tile] : llvm::enumerate(tiles))
    shares[static_cast<int64_t>(index) / depth * cores / sums].push_back(
        {permuted(tile.origin, undo), permuted(tile.shape, undo)});
  return shares;
}

} // namespace dx
