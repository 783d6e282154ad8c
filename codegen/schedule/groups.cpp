// A group has a depth, which says how many stripes each of its layers takes. Some depths bring the
// bytes of a stripe down to a share of SRAM. Others bring its cycles down, so that the engines
// alternate evenly. Every short run of layers is priced at every depth, and the cheapest chain
// wins.
#include "codegen/schedule/groups.h"

#include "codegen/schedule/flow.h"
#include "support/parallel.h"

#include <map>

namespace dx {
namespace {

/// At depth d a stripe has SRAM / 2^d bytes. From there on it has these cycles.
constexpr size_t kByteDepths = 9;
constexpr std::array<int64_t, 5> kStripeCycles = {16384, 8192, 4096, 2048, 1024};
constexpr size_t kDepths = kByteDepths + kStripeCycles.size();
constexpr size_t kLongestGroup = 48;
constexpr int64_t kMostStripes = 1024;
/// With so many stripes a tensor comes and goes gradually.
constexpr int64_t kGradualStripes = 8;
constexpr double kNever = std::numeric_limits<double>::infinity();
/// A spilled byte costs its share of a store and a load, and holds up the loads of weights.
constexpr double kSpillPenalty = 3;

/// What decides a layer's stripes: the bytes of its largest stream, and its cycles.
struct Size {
  int64_t bytes;
  int64_t cycles;
};

struct LayerFacts {
  std::array<Cut, kDepths> cuts;
  std::array<CutCost, kDepths> costs;
  /// Set if no cut fits.
  std::optional<Tiling> tiling;
  /// The buffers in SRAM that it is the first to use, and the last.
  llvm::SmallVector<size_t, 1> opens;
  llvm::SmallVector<size_t, 2> closes;
};

/// For a buffer in SRAM. Bytes are those in one core.
struct BufferFacts {
  size_t first = 0;
  size_t last = 0;
  int64_t bytes = 0;
  /// What stays alive from stripe to stripe, if the buffer lies inside a group.
  std::array<int64_t, kDepths> heldBytes{};
};

/// What is in SRAM only while a layer works on one stripe and the DMA on the next.
int64_t passingBytes(const Problem &problem, const Nest &nest, const CutCost &cost) {
  int64_t bytes = 0;
  for (auto [stream, each] : llvm::zip(nest.streams(), cost.streamBytes))
    bytes += cost.stripes > 1 ? 2 * each : problem.bufferOf(*stream).livesInDram ? each : 0;
  return bytes;
}

/// The totals of a run of layers at one depth.
struct Tally {
  Flow flow;
  std::vector<Flow::Run> runs;
  int64_t trafficBytes = 0;
  int64_t heldBytes = 0;
  int64_t passingBytes = 0;
  /// Of the buffers that also live before or after the run: all, and those that it uses.
  int64_t outerBytes = 0;
  int64_t usedOuterBytes = 0;
  /// Of those, what it frees stripe by stripe, and what it fills so.
  int64_t shrinkingBytes = 0;
  int64_t growingBytes = 0;

  /// The one makes room for the other, though a few stripes late.
  int64_t outerPeak() const { return outerBytes - std::min(shrinkingBytes, growingBytes) * 2 / 3; }
};

struct Choice {
  Group group{};
  size_t depth = 0;
  double cycles = kNever;
  /// Whether its outer buffers leave it little room, were they all whole.
  bool tight = false;
};

class GroupSearch {
public:
  GroupSearch(Problem &problem, llvm::ArrayRef<Split> splits, const GroupOptions &options,
              Tilings &tilings)
      : problem_(problem), machine_(problem.machine), options_(options), tilings_(tilings),
        producers_(problem.producers()),
        room_(static_cast<int64_t>(options.fill * static_cast<double>(machine_.sramBytes))),
        layers_(problem.layers.size()), buffers_(problem.buffers.size()) {
    for (const Nest &nest : problem.layers)
      for (const Stream *stream : nest.streams())
        problem.buffers[stream->home.buffer].livesInDram |=
            stream->staysInDram || !stream->isAddressable();
    priceCuts(splits);
    bool changed = false;
    for (auto [nest, layer] : llvm::zip(problem.layers, layers_))
      for (const Stream *stream : nest.streams())
        changed |=
            layer.tiling && !std::exchange(problem.buffers[stream->home.buffer].livesInDram, true);
    if (changed)
      priceCuts(splits);
    surveyBuffers();
    surveyLayers();
  }

  Plan run() {
    Plan plan;
    std::vector<Cut> cuts;
    std::vector<Choice> chain = options_.greedy ? greedyChain() : bestChain();
    for (const Choice &choice : chain) {
      plan.groups.push_back(choice.group);
      sendOverflowToDram(choice.group);
      for (size_t i = choice.group.first; i < choice.group.end; ++i)
        cuts.push_back(layers_[i].cuts.at(choice.depth));
    }
    stripeNeighbours(chain, cuts);
    for (auto [nest, layer, cut] : llvm::zip(problem_.layers, layers_, cuts))
      plan.shares.push_back(layer.tiling ? distribute(nest, *layer.tiling, machine_.cores)
                                         : cutLayer(problem_, nest, cut));
    return plan;
  }

private:
  bool fitsAlone(const CutCost &cost) const {
    return cost.weightBytes + (cost.stripes > 1 ? 2 : 1) * cost.stripeBytes() <= machine_.sramBytes;
  }

  void priceCuts(llvm::ArrayRef<Split> splits) {
    std::vector<Size> sizes;
    for (auto [nest, layer, split, producers] :
         llvm::zip(problem_.layers, layers_, splits, producers_)) {
      layer.cuts[0] = {split};
      layer.costs[0] = costOf(problem_, nest, {split});
      Size size{*llvm::max_element(layer.costs[0].streamBytes), layer.costs[0].cycles};
      // A small step, such as a norm's statistics, would stop the flow if it had fewer stripes.
      for (size_t producer : producers) {
        const Nest &before = problem_.layers[producer];
        if (nest.engine == Engine::Vector && unitsOf(nest) == unitsOf(before))
          size = {
              std::max(size.bytes, sizes[producer].bytes),
              std::max(size.cycles, before.engine == Engine::Vector ? sizes[producer].cycles : 0)};
      }
      sizes.push_back(size);
    }
    parallelFor(std::ssize(layers_),
                [&](int64_t i, int) { priceDepths(problem_.layers[i], sizes[i], layers_[i]); });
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
                  (!byBytes || (options_.sparesProducts && size.bytes < machine_.sramBytes / 8));
      while (free && stripes > 1 && wasteful(costWith(stripes)))
        stripes /= 2;
      layer.cuts.at(depth) = {layer.cuts[0].split, stripes};
      layer.costs.at(depth) = costWith(stripes);
    }
    if (llvm::any_of(layer.costs, [&](const CutCost &cost) { return fitsAlone(cost); }))
      return;
    std::optional<Tiling> &tiling = tilings_[nest.id];
    if (!tiling)
      tiling = chooseTiling(problem_, nest);
    layer.tiling = tiling;
  }

  void surveyBuffers() {
    // A layer with a halo runs a stripe behind the one before it.
    Dims lag(layers_.size());
    for (auto [index, nest, layer] : llvm::enumerate(problem_.layers, layers_)) {
      for (size_t producer : producers_[index])
        lag[index] = std::max(lag[index], lag[producer]);
      lag[index] += nest.haloOf(nest.inputs[0]) > 0 ? 1 : 0;
      for (auto [position, stream] : llvm::enumerate(nest.streams())) {
        if (problem_.bufferOf(*stream).livesInDram)
          continue;
        BufferFacts &buffer = buffers_[stream->home.buffer];
        buffer.first = buffer.bytes == 0 ? index : buffer.first;
        buffer.last = index;
        buffer.bytes = std::max({buffer.bytes, layer.costs[0].streamBytes[position],
                                 problem_.bufferOf(*stream).bytes() / machine_.cores});
        for (auto [held, cost] : llvm::zip(buffer.heldBytes, layer.costs))
          held = std::max(held, cost.streamBytes[position]);
      }
    }
    for (BufferFacts &buffer : buffers_) {
      int64_t behind = buffer.bytes > 0 ? lag[buffer.last] - lag[buffer.first] : 0;
      for (int64_t &held : buffer.heldBytes)
        held = held >= buffer.bytes ? held
                                    : std::min(buffer.bytes, behind > 0 ? held * (behind + 1) : 0);
    }
  }

  void surveyLayers() {
    for (auto [index, buffer] : llvm::enumerate(buffers_)) {
      if (buffer.bytes == 0)
        continue;
      layers_[buffer.first].opens.push_back(index);
      layers_[buffer.last].closes.push_back(index);
    }
    int64_t alive = 0;
    for (const LayerFacts &layer : layers_) {
      aliveBefore_.push_back(alive);
      alive += bytesOf(layer.opens) - bytesOf(layer.closes);
    }
  }

  int64_t bytesOf(llvm::ArrayRef<size_t> buffers) const {
    int64_t bytes = 0;
    for (size_t buffer : buffers)
      bytes += buffers_[buffer].bytes;
    return bytes;
  }

  double dramCycles(int64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(machine_.dramBytesPerCycle);
  }

  void addTime(Tally &tally, size_t first, size_t index, const CutCost &cost) const {
    const Nest &nest = problem_.layers[index];
    llvm::SmallVector<Flow::Run, 4> sources;
    for (size_t producer : producers_[index])
      if (producer >= first)
        sources.push_back(tally.runs[producer - first]);
    if (cost.loadedBytes > 0)
      sources.push_back(
          tally.flow.add(Engine::Load, dramCycles(cost.loadedBytes), cost.stripes, {}));
    bool halo = nest.haloOf(nest.inputs[0]) > 0;
    tally.runs.push_back(
        tally.flow.add(nest.engine, static_cast<double>(cost.cycles), cost.stripes, sources, halo));
    if (cost.storedBytes > 0)
      tally.flow.add(Engine::Store, dramCycles(cost.storedBytes), cost.stripes, tally.runs.back());
  }

  void add(Tally &tally, size_t first, size_t index, size_t depth) const {
    const Nest &nest = problem_.layers[index];
    const LayerFacts &layer = layers_[index];
    const CutCost &cost = layer.costs.at(depth);
    addTime(tally, first, index, cost);
    tally.trafficBytes += cost.loadedBytes + cost.storedBytes + cost.commandBytes;
    bool keepsWeights = cost.stripes > 1;
    tally.heldBytes += keepsWeights ? cost.weightBytes : 0;
    tally.passingBytes = std::max(tally.passingBytes, passingBytes(problem_, nest, cost) +
                                                          (keepsWeights ? 0 : cost.weightBytes));
    tally.outerBytes += bytesOf(layer.opens);
    tally.usedOuterBytes += bytesOf(layer.opens);
    auto isGradual = [&](size_t user) {
      return options_.reusesStripes && layers_[user].costs.at(depth).stripes >= kGradualStripes;
    };
    tally.growingBytes += isGradual(index) ? bytesOf(layer.opens) : 0;
    for (size_t closed : layer.closes) {
      const BufferFacts &buffer = buffers_[closed];
      bool inner = buffer.first >= first;
      tally.heldBytes += inner ? buffer.heldBytes.at(depth) : 0;
      tally.outerBytes -= inner ? buffer.bytes : 0;
      tally.usedOuterBytes += inner ? -buffer.bytes : buffer.bytes;
      tally.growingBytes -= inner && isGradual(buffer.first) ? buffer.bytes : 0;
      tally.shrinkingBytes += !inner && isGradual(index) ? buffer.bytes : 0;
    }
  }

  /// For each length, the best group that starts at `first`.
  std::vector<Choice> groupsFrom(size_t first) const {
    if (const std::optional<Tiling> &tiling = layers_[first].tiling)
      return {
          {{first, first + 1, true, machine_.sramBytes - tiling->sramBytes - aliveBefore_[first]},
           0,
           0}};
    std::vector<Choice> choices;
    for (size_t depth = 0; depth < kDepths; ++depth) {
      Tally tally{.outerBytes = aliveBefore_[first]};
      for (size_t last = first; last < layers_.size() && mayJoin(first, last, depth); ++last) {
        add(tally, first, last, depth);
        int64_t spare = room_ - tally.heldBytes - tally.passingBytes;
        if (spare < 0 && last > first)
          break;
        int64_t spilled = std::clamp<int64_t>(tally.outerPeak() - spare, 0, tally.usedOuterBytes);
        double cycles = tally.flow.cycles() + kTrafficPrice * dramCycles(tally.trafficBytes) +
                        kSpillPenalty * dramCycles(spilled * machine_.cores * machine_.frames);
        choices.resize(std::max(choices.size(), last + 1 - first));
        if (cycles < choices[last - first].cycles)
          choices[last - first] = {
              {first, last + 1, false, spare - tally.outerPeak(), tally.passingBytes / 2},
              depth,
              cycles,
              machine_.sramBytes - room_ + spare - tally.outerBytes < machine_.sramBytes / 5};
      }
    }
    return choices;
  }

  bool mayJoin(size_t first, size_t last, size_t depth) const {
    return last - first < kLongestGroup && !layers_[last].tiling &&
           fitsAlone(layers_[last].costs.at(depth)) &&
           problem_.layers[last].phase == problem_.layers[first].phase;
  }

  std::vector<Choice> bestChain() const {
    // For each layer: the best group to start there, with the cycles from there to the end.
    std::vector<Choice> best(layers_.size() + 1);
    best.back().cycles = 0;
    for (size_t first = layers_.size(); first-- > 0;) {
      for (Choice &choice : groupsFrom(first)) {
        choice.cycles += best[choice.group.end].cycles;
        best[first] = choice.cycles < best[first].cycles ? choice : best[first];
      }
    }
    std::vector<Choice> chain;
    for (size_t first = 0; first < layers_.size(); first = best[first].group.end)
      chain.push_back(best[first]);
    return chain;
  }

  /// Takes the group that saves most for each of its layers, against running them one by one.
  std::vector<Choice> greedyChain() const {
    std::vector<Choice> chain;
    for (size_t first = 0; first < layers_.size(); first = chain.back().group.end) {
      std::vector<Choice> choices = groupsFrom(first);
      Choice &best = chain.emplace_back(choices[0]);
      double alone = 0;
      double saved = 0;
      for (const Choice &choice : choices) {
        alone += groupsFrom(choice.group.end - 1)[0].cycles;
        auto length = static_cast<double>(choice.group.end - first);
        if (double saving = (alone - choice.cycles) / length; saving > saved)
          std::tie(best, saved) = std::pair(choice, saving);
      }
    }
    return chain;
  }

  /// A buffer comes and goes gradually only if its writers and readers all have stripes. So the
  /// neighbours of a tight group take some too.
  void stripeNeighbours(llvm::ArrayRef<Choice> chain, std::vector<Cut> &cuts) const {
    std::vector<const Choice *> choices;
    for (const Choice &choice : chain)
      choices.resize(choice.group.end, &choice);
    auto follow = [&](size_t layer, size_t leader) {
      // The depth at which a stripe is a 64th of SRAM.
      constexpr size_t depth = 6;
      Cut cut{cuts[layer].split, std::min({cuts[leader].stripes, layers_[layer].cuts[depth].stripes,
                                           kGradualStripes})};
      if (choices[layer] == choices[leader] || !choices[leader]->tight ||
          cut.stripes <= cuts[layer].stripes)
        return;
      if (CutCost cost = costOf(problem_, problem_.layers[layer], cut);
          cost.weightBytes < machine_.sramBytes / 8 && fitsAlone(cost))
        cuts[layer] = cut;
    };
    for (auto [reader, writers] : llvm::enumerate(producers_)) {
      for (size_t writer : writers) {
        follow(writer, reader);
        follow(reader, writer);
      }
    }
  }

  /// A buffer that would mostly spill does better in DRAM from the start, where its transfers can
  /// overlap the arithmetic.
  void sendOverflowToDram(const Group &group) {
    int64_t overflow = -group.spareBytes - (machine_.sramBytes - room_);
    if (overflow <= 0)
      return;
    std::vector<size_t> outer;
    for (auto [index, buffer] : llvm::enumerate(buffers_))
      if (buffer.bytes > 0 && buffer.first < group.end && buffer.last >= group.first &&
          (buffer.first < group.first || buffer.last >= group.end))
        outer.push_back(index);
    std::ranges::stable_sort(outer, std::greater(), [&](size_t index) {
      return std::pair(problem_.buffers[index].livesInDram, buffers_[index].bytes);
    });
    for (size_t index : outer) {
      bool &livesInDram = problem_.buffers[index].livesInDram;
      livesInDram |= overflow > buffers_[index].bytes * 3 / 4;
      if (!livesInDram)
        return;
      overflow -= buffers_[index].bytes;
    }
  }

  Problem &problem_;
  const Machine &machine_;
  GroupOptions options_;
  Tilings &tilings_;
  std::vector<llvm::SmallVector<size_t, 2>> producers_;
  int64_t room_;
  std::vector<LayerFacts> layers_;
  std::vector<BufferFacts> buffers_;
  /// For each layer, the bytes of the buffers that are alive when it starts.
  Dims aliveBefore_;
};

} // namespace

Plan planGroups(Problem &problem, llvm::ArrayRef<Split> splits, const GroupOptions &options,
                Tilings &tilings) {
  tilings.resize(problem.layers.size());
  return GroupSearch(problem, splits, options, tilings).run();
}

} // namespace dx
