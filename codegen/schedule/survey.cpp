#include "codegen/schedule/survey.h"

#include "support/parallel.h"

#include <map>

namespace dx {
namespace {

constexpr int64_t kMostStripes = 1024;

/// What decides a layer's stripes: the bytes of its largest stream, and its cycles.
struct Size {
  int64_t bytes;
  int64_t cycles;
};

class Surveyor {
public:
  Surveyor(Problem &problem, bool sparesProducts, Tilings &tilings)
      : problem_(problem), machine_(problem.machine), sparesProducts_(sparesProducts),
        tilings_(tilings) {
    tilings.resize(problem.layers.size());
    survey_.buffers.resize(problem.buffers.size());
    for (const auto &producers : problem.producers())
      survey_.layers.push_back({.producers = producers});
  }

  Survey run(llvm::ArrayRef<Split> splits) {
    moveToDram();
    // A buffer's place changes its neighbours' prices.
    do
      priceCuts(splits);
    while (moveToDram());
    surveyBuffers();
    surveyLayers();
    return std::move(survey_);
  }

private:
  /// Whether any buffer had to move.
  bool moveToDram() {
    bool moved = false;
    for (auto [nest, layer] : llvm::zip(problem_.layers, survey_.layers))
      for (const Stream *stream : nest.streams())
        if (layer.tiling || stream->staysInDram || !stream->isAddressable())
          moved |= !std::exchange(problem_.buffers[stream->home.buffer].livesInDram, true);
    return moved;
  }

  void priceCuts(llvm::ArrayRef<Split> splits) {
    std::vector<Size> sizes;
    for (auto [nest, layer, split] : llvm::zip(problem_.layers, survey_.layers, splits)) {
      layer.cuts[0] = {split};
      layer.costs[0] = costOf(problem_, nest, {split});
      Size size{*llvm::max_element(layer.costs[0].streamBytes), layer.costs[0].cycles};
      // A small step, such as a norm's statistics, would stop the flow if it had fewer stripes.
      for (size_t producer : layer.producers) {
        const Nest &before = problem_.layers[producer];
        if (nest.engine == Engine::Vector && unitsOf(nest) == unitsOf(before))
          size = {
              std::max(size.bytes, sizes[producer].bytes),
              std::max(size.cycles, before.engine == Engine::Vector ? sizes[producer].cycles : 0)};
      }
      sizes.push_back(size);
    }
    parallelFor(std::ssize(survey_.layers), [&](int64_t i, int) {
      priceDepths(problem_.layers[i], sizes[i], survey_.layers[i]);
    });
  }

  static int64_t unitsOf(const Nest &nest) {
    std::optional<size_t> loop = nest.rowLoop();
    return loop ? ceilDiv(nest.loops[*loop].extent, nest.loops[*loop].stripeUnit) : 1;
  }

  void priceDepths(const Nest &nest, Size size, LayerFacts &layer) const {
    std::map<int64_t, CutCost> known = {{1, layer.costs[0]}};
    auto costWith = [&](int64_t stripes) -> const CutCost & {
      auto [entry, added] = known.try_emplace(stripes);
      if (added)
        entry->second = costOf(problem_, nest, {layer.cuts[0].split, stripes});
      return entry->second;
    };
    for (size_t depth = 1; depth < kDepths; ++depth) {
      bool byBytes = depth < kByteDepths;
      int64_t wanted = byBytes ? ceilDiv(size.bytes << depth, machine_.sramBytes)
                               : ceilDiv(size.cycles, kStripeCycles.at(depth - kByteDepths));
      auto stripes = static_cast<int64_t>(std::bit_ceil<uint64_t>(std::min(wanted, kMostStripes)));
      // Unless memory needs them, no stripes that starve the matrix engine or pin many weights.
      auto wasteful = [&](const CutCost &cost) {
        return 4 * cost.cycles > 5 * layer.costs[0].cycles ||
               (byBytes && cost.weightBytes > 2 * size.bytes);
      };
      bool free = nest.engine == Engine::Matrix &&
                  (!byBytes || (sparesProducts_ && size.bytes < machine_.sramBytes / 8));
      while (free && stripes > 1 && wasteful(costWith(stripes)))
        stripes /= 2;
      layer.cuts.at(depth) = {layer.cuts[0].split, stripes};
      layer.costs.at(depth) = costWith(stripes);
    }
    if (llvm::any_of(layer.costs, [&](const CutCost &cost) { return cost.fits(machine_); }))
      return;
    std::optional<Tiling> &tiling = tilings_[nest.id];
    if (!tiling)
      tiling = chooseTiling(problem_, nest);
    layer.tiling = tiling;
  }

  void surveyBuffers() {
    // A layer with a halo runs a stripe behind the one before it.
    Dims lag(survey_.layers.size());
    for (auto [index, nest, layer] : llvm::enumerate(problem_.layers, survey_.layers)) {
      for (size_t producer : layer.producers)
        lag[index] = std::max(lag[index], lag[producer]);
      lag[index] += nest.haloOf(nest.inputs[0]) > 0 ? 1 : 0;
      for (auto [position, stream] : llvm::enumerate(nest.streams())) {
        if (problem_.bufferOf(*stream).livesInDram)
          continue;
        BufferFacts &buffer = survey_.buffers[stream->home.buffer];
        buffer.first = buffer.bytes == 0 ? index : buffer.first;
        buffer.last = index;
        buffer.bytes = std::max({buffer.bytes, layer.costs[0].streamBytes[position],
                                 problem_.bufferOf(*stream).bytes() / machine_.cores});
        for (auto [held, cost] : llvm::zip(buffer.heldBytes, layer.costs))
          held = std::max(held, cost.streamBytes[position]);
      }
    }
    for (BufferFacts &buffer : survey_.buffers) {
      int64_t behind = buffer.bytes > 0 ? lag[buffer.last] - lag[buffer.first] : 0;
      for (int64_t &held : buffer.heldBytes)
        held = held >= buffer.bytes ? held
                                    : std::min(buffer.bytes, behind > 0 ? held * (behind + 1) : 0);
    }
  }

  void surveyLayers() {
    for (auto [index, buffer] : llvm::enumerate(survey_.buffers)) {
      if (buffer.bytes == 0)
        continue;
      survey_.layers[buffer.first].opens.push_back(index);
      survey_.layers[buffer.last].closes.push_back(index);
    }
    int64_t alive = 0;
    for (LayerFacts &layer : survey_.layers) {
      layer.aliveBefore = alive;
      alive += survey_.bytesOf(layer.opens) - survey_.bytesOf(layer.closes);
    }
  }

  Problem &problem_;
  const Machine &machine_;
  bool sparesProducts_;
  Tilings &tilings_;
  Survey survey_;
};

} // namespace

int64_t Survey::bytesOf(llvm::ArrayRef<size_t> some) const {
  int64_t bytes = 0;
  for (size_t buffer : some)
    bytes += buffers[buffer].bytes;
  return bytes;
}

Survey surveyOf(Problem &problem, llvm::ArrayRef<Split> splits, bool sparesProducts,
                Tilings &tilings) {
  return Surveyor(problem, sparesProducts, tilings).run(splits);
}

} // namespace dx
