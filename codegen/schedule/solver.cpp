#include "codegen/schedule/solver.h"

#include "codegen/schedule/order.h"
#include "codegen/schedule/splits.h"
#include "codegen/schedule/timeline.h"

namespace dx {

static Schedule attempt(Problem problem, llvm::ArrayRef<Split> splits, const GroupOptions &options,
                        Tilings &tilings) {
  Plan plan = planGroups(problem, splits, options, tilings);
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

Schedule solve(Problem problem, bool greedy) {
  orderLayers(problem);
  std::vector<Split> splits = chooseSplits(problem, 0);
  GroupOptions options{greedy, 0.9};
  Tilings tilings;
  Schedule best = attempt(problem, splits, options, tilings);
  auto improves = [&](const GroupOptions &otherOptions) {
    Schedule other = attempt(problem, splits, otherOptions, tilings);
    if (priceOf(other) >= priceOf(best))
      return false;
    best = std::move(other);
    options = otherOptions;
    return true;
  };
  // Groups are priced by rough estimates, so plans from other assumptions may turn out better.
  if (!greedy)
    improves({.fill = 0.8, .sparesProducts = false, .reusesStripes = false});
  for (double fill : {0.7, 1.0})
    if (best.spilledBytes > 0)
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
