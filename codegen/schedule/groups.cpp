// Every short run of layers is priced as a group at every depth, and the cheapest chain wins.
#include "codegen/schedule/groups.h"

#include "codegen/schedule/flow.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/text.h"

namespace dx {
namespace {

constexpr size_t kLongestGroup = 48;
/// With so many stripes a tensor comes and goes gradually.
constexpr int64_t kGradualStripes = 8;
constexpr double kNever = std::numeric_limits<double>::infinity();
/// A spilled byte costs its share of a store and a load, and holds up the loads of weights.
constexpr double kSpillPenalty = 3;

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
  GroupSearch(Problem &problem, const Survey &survey, const GroupOptions &options)
      : problem_(problem), machine_(problem.machine), options_(options), survey_(survey),
        layers_(survey.layers), buffers_(survey.buffers),
        room_(static_cast<int64_t>(options.fill * static_cast<double>(machine_.sramBytes))) {}

  Plan run() {
    checkTileCount();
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
  void checkTileCount() const {
    double total = 0;
    for (auto [nest, layer] : llvm::zip(problem_.layers, layers_)) {
      if (!layer.tiling)
        continue;
      auto tiles = static_cast<double>(machine_.frames);
      for (auto [loop, size] : llvm::zip(nest.loops, layer.tiling->tile))
        tiles *= static_cast<double>(ceilDiv(loop.extent, size));
      total += tiles;
      if (total > kMostTiles)
        throw Error("the program would be too long",
                    std::format("with this layer, SRAM takes the model in more than {}",
                                counted(kMostTiles, "tile")),
                    "choose a target with more SRAM, or make the model smaller")
            .about(nest.name);
    }
  }

  double dramCycles(int64_t bytes) const {
    return static_cast<double>(bytes) / static_cast<double>(machine_.dramBytesPerCycle);
  }

  void addTime(Tally &tally, size_t first, size_t index, const CutCost &cost) const {
    const Nest &nest = problem_.layers[index];
    llvm::SmallVector<Flow::Run, 4> sources;
    for (size_t producer : layers_[index].producers)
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
    tally.outerBytes += survey_.bytesOf(layer.opens);
    tally.usedOuterBytes += survey_.bytesOf(layer.opens);
    auto isGradual = [&](size_t user) {
      return options_.reusesStripes && layers_[user].costs.at(depth).stripes >= kGradualStripes;
    };
    tally.growingBytes += isGradual(index) ? survey_.bytesOf(layer.opens) : 0;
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
      return {{.group = {.first = first,
                         .end = first + 1,
                         .tiled = true,
                         .spareBytes =
                             machine_.sramBytes - tiling->sramBytes - layers_[first].aliveBefore},
               .cycles = 0}};
    std::vector<Choice> choices;
    for (size_t depth = 0; depth < kDepths; ++depth) {
      Tally tally{.outerBytes = layers_[first].aliveBefore};
      for (size_t last = first; last < layers_.size() && mayJoin(first, last, depth); ++last) {
        add(tally, first, last, depth);
        int64_t spare = room_ - tally.heldBytes - tally.passingBytes;
        if (spare < 0 && last > first)
          break;
        int64_t spilled = std::clamp<int64_t>(tally.outerPeak() - spare, 0, tally.usedOuterBytes);
        double cycles = tally.flow.cycles() + kTrafficPrice * dramCycles(tally.trafficBytes) +
                        kSpillPenalty * dramCycles(spilled * machine_.cores * machine_.frames);
        choices.resize(std::max(choices.size(), last + 1 - first));
        Group group{.first = first,
                    .end = last + 1,
                    .spareBytes = spare - tally.outerPeak(),
                    .aheadBytes = tally.passingBytes / 2};
        bool tight = machine_.sramBytes - room_ + spare - tally.outerBytes < machine_.sramBytes / 5;
        if (cycles < choices[last - first].cycles)
          choices[last - first] = {group, depth, cycles, tight};
      }
    }
    return choices;
  }

  bool mayJoin(size_t first, size_t last, size_t depth) const {
    return last - first < kLongestGroup && !layers_[last].tiling &&
           layers_[last].costs.at(depth).fits(machine_) &&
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
          cost.weightBytes < machine_.sramBytes / 8 && cost.fits(machine_))
        cuts[layer] = cut;
    };
    for (auto [reader, facts] : llvm::enumerate(layers_)) {
      for (size_t writer : facts.producers) {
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
  const Survey &survey_;
  llvm::ArrayRef<LayerFacts> layers_;
  llvm::ArrayRef<BufferFacts> buffers_;
  int64_t room_;
};

} // namespace

Plan planGroups(Problem &problem, llvm::ArrayRef<Split> splits, const GroupOptions &options,
                Tilings &tilings) {
  Survey survey = surveyOf(problem, splits, options.sparesProducts, tilings);
  return GroupSearch(problem, survey, options).run();
}

} // namespace dx
