#include "codegen/schedule/solver.h"

#include "codegen/schedule/order.h"
#include "codegen/schedule/splits.h"
#include "codegen/schedule/timeline.h"

#include <cmath>
#include <ranges>

namespace dx {

/// No schedule of a plan ends before its busiest engine does.
static int64_t leastCycles(const Problem &problem, const Plan &plan) {
  std::map<std::pair<size_t, Engine>, int64_t> busy = {{{0, Engine::Matrix}, 0}};
  for (const Group &group : plan.groups) {
    for (size_t layer = group.first; layer < group.end; ++layer) {
      const Nest &nest = problem.layers[layer];
      TileCycles cyclesOf(problem, nest, group.tiled);
      for (auto [core, tiles] : llvm::enumerate(plan.shares[layer]))
        for (const Box &tile : tiles)
          busy[{core, nest.engine}] += cyclesOf(tile);
    }
  }
  return std::ranges::max(std::views::values(busy));
}

/// Nothing if the plan cannot cost less than `price`.
static std::optional<Schedule> attempt(Problem problem, llvm::ArrayRef<Split> splits,
                                       const GroupOptions &options, Tilings &tilings,
                                       double price) {
  Plan plan = planGroups(problem, splits, options, tilings);
  if (static_cast<double>(leastCycles(problem, plan)) >= price)
    return std::nullopt;
  TaskGraph graph = makeTasks(problem, plan);
  return layOut(problem, graph, orderTasks(problem, plan, graph));
}

static double priceOf(const Schedule &schedule) {
  return static_cast<double>(schedule.cycles) +
         kTrafficPrice * static_cast<double>(schedule.dramCycles);
}

/// Whether the weights are too many to load while the first layers run, however they are split.
static bool isHeavy(const Problem &problem) {
  int64_t bytes = 0;
  for (const Buffer &buffer : problem.buffers)
    bytes += buffer.constant ? buffer.bytes() : 0;
  return bytes > problem.machine.sramBytes;
}

/// Whether its spills cost enough to try for a plan without them: a thousandth of its cycles.
static bool spillsMuch(const Machine &machine, const Schedule &schedule) {
  return 1000 * machine.frames * schedule.spilledBytes >
         machine.dramBytesPerCycle * schedule.cycles;
}

Schedule solve(Problem problem, bool greedy) {
  orderLayers(problem);
  std::vector<Split> splits = chooseSplits(problem, 0);
  GroupOptions options{greedy, 0.9};
  Tilings tilings;
  Schedule best = attempt(problem, splits, options, tilings, INFINITY).value();
  auto improves = [&](const GroupOptions &otherOptions) {
    std::optional<Schedule> other = attempt(problem, splits, otherOptions, tilings, priceOf(best));
    if (!other || priceOf(*other) >= priceOf(best))
      return false;
    best = std::move(*other);
    options = otherOptions;
    return true;
  };
  // Groups are priced by rough estimates, so plans from other assumptions may turn out better.
  if (!greedy)
    improves({.fill = 0.8, .sparesProducts = false, .reusesStripes = false});
  for (double fill : {0.7, 1.0})
    if (spillsMuch(problem.machine, best))
      improves({greedy, fill, options.sparesProducts, /*reusesStripes=*/false});
  if (greedy || !isHeavy(problem))
    return best;
  for (double weightPrice : {0.5, 1.5}) {
    std::vector<Split> before = std::exchange(splits, chooseSplits(problem, weightPrice));
    if (splits != before && !improves(options))
      break;
  }
  return best;
}

} // namespace dx
