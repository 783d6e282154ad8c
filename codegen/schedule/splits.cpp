// A layer's best split depends on its neighbours'. So each layer in turn takes its best beside the
// others, in sweeps forth and back.
#include "codegen/schedule/splits.h"

#include "support/parallel.h"

#include <cmath>

namespace dx {
namespace {

constexpr std::array kSplits = {Split::Rows, Split::Channels, Split::None};
constexpr int64_t kImpossible = std::numeric_limits<int64_t>::max() / 4;
constexpr int kSweeps = 4;

/// One layer reads what another has written.
struct Edge {
  size_t writer;
  size_t reader;
  const Stream *input;
  /// To copy all of it, and the rows on one border between stripes.
  int64_t wholeCycles;
  int64_t haloCycles;
};

class SplitSearch {
public:
  SplitSearch(const Problem &problem, double weightPrice)
      : problem_(problem), weightPrice_(weightPrice), cycles_(problem.layers.size()),
        edges_(problem.layers.size()), splits_(problem.layers.size()) {
    parallelFor(std::ssize(cycles_), [&](int64_t layer, int) {
      for (Split split : kSplits)
        cycles_[layer].at(static_cast<size_t>(split)) = computeCycles(problem.layers[layer], split);
    });
    for (auto [reader, writers] : llvm::enumerate(problem.producers()))
      for (size_t writer : writers)
        addEdges(writer, reader);
  }

  std::vector<Split> run() {
    size_t count = splits_.size();
    // At first only the layers before it have a split, so a layer follows them if it can.
    for (size_t layer = 0; layer < count; ++layer)
      choose(layer, layer);
    for (int sweep = 0; sweep < kSweeps; ++sweep)
      for (size_t i = 0; i < count; ++i)
        choose(sweep % 2 == 0 ? count - 1 - i : i, count);
    return splits_;
  }

private:
  int64_t computeCycles(const Nest &nest, Split split) const {
    if (split == Split::Rows && !nest.rowLoop())
      return kImpossible;
    if (split == Split::Channels && !nest.channelLoop())
      return kImpossible;
    CutCost cost = costOf(problem_, nest, {split});
    // A layer that is not split by rows needs its tensors whole in each SRAM.
    bool crowds = split != Split::Rows && cost.stripeBytes() > problem_.machine.sramBytes / 2;
    int64_t loading = split == Split::Channels ? 0
                                               : problem_.constantBytes(nest, nest.extents()) /
                                                     problem_.machine.dramBytesPerCycle;
    return cost.cycles * (crowds ? 2 : 1) + cost.commandBytes / problem_.machine.dramBytesPerCycle +
           std::llround(weightPrice_ * static_cast<double>(loading));
  }

  void addEdges(size_t writer, size_t reader) {
    const Placement &written = problem_.layers[writer].output.home;
    const Nest &nest = problem_.layers[reader];
    for (const Stream &input : nest.inputs) {
      if (input.home.buffer != written.buffer || problem_.bufferOf(input).livesInDram)
        continue;
      Area area = problem_.areaOf(written) & problem_.areaOf(input.home);
      int64_t whole = problem_.costs->copyCycles(problem_.viewOf(written.buffer, area));
      int64_t rows = nest.loops[nest.rowLoop().value_or(0)].extent;
      Edge edge{writer, reader, &input, whole, whole * nest.haloOf(input) / rows};
      edges_[writer].push_back(edge);
      edges_[reader].push_back(edge);
    }
  }

  /// How long the busiest DMA takes to give each core what it lacks.
  int64_t exchangeCycles(const Edge &edge) const {
    constexpr int64_t start = 24;
    Split from = splits_[edge.writer];
    Split to = splits_[edge.reader];
    const Nest &nest = problem_.layers[edge.reader];
    int64_t cores = problem_.machine.cores;
    int64_t owned = from == Split::None ? edge.wholeCycles : edge.wholeCycles / cores;
    if (to == Split::None)
      return from == Split::None ? 0 : start + owned;
    if (!edge.input->dependsOn((to == Split::Rows ? nest.rowLoop() : nest.channelLoop()).value()))
      return start + owned * (cores - 1);
    if (from != to)
      return start + owned * (cores - 1) / cores;
    return to == Split::Rows && edge.haloCycles > 0 ? start + edge.haloCycles : 0;
  }

  /// Readers from `known` on have no split yet.
  void choose(size_t layer, size_t known) {
    auto total = [&](Split split) {
      int64_t cycles = cycles_[layer].at(static_cast<size_t>(split));
      splits_[layer] = split;
      for (const Edge &edge : edges_[layer])
        cycles += cycles < kImpossible && edge.reader <= known ? exchangeCycles(edge) : 0;
      return cycles;
    };
    splits_[layer] = std::ranges::min(kSplits, {}, total);
  }

  const Problem &problem_;
  double weightPrice_;
  std::vector<std::array<int64_t, kSplits.size()>> cycles_;
  /// For each layer, those that it is either end of.
  std::vector<std::vector<Edge>> edges_;
  std::vector<Split> splits_;
};

} // namespace

std::vector<Split> chooseSplits(const Problem &problem, double weightPrice) {
  if (problem.machine.cores == 1)
    return std::vector(problem.layers.size(), Split::None);
  return SplitSearch(problem, weightPrice).run();
}

} // namespace dx
