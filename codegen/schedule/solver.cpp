#include "codegen/schedule/solver.h"

#include "codegen/schedule/order.h"
#include "codegen/schedule/splits.h"
#include "codegen/schedule/timeline.h"

namespace dx {

static Schedule attempt(Problem problem, llvm::ArrayRef<Split> splits,
                        const GroupOptions &options) {
  Plan plan = planGroups(problem, splits, options);
  TaskGraph graph = makeTasks(problem, plan);
  Schedule schedule = layOut(problem, graph, orderTasks(problem, plan, graph));
  return schedule;
}

/// DRAM traffic counts even where it is hidden: it takes energy, and the host shares the memory.
static int64_t priceOf(const Schedule &schedule) {
  return schedule.cycles + schedule.dramCycles / 2;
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
  Schedule best = attempt(problem, splits, options);
  if (greedy)
    return best;
  auto improves = [&](llvm::ArrayRef<Split> otherSplits, const GroupOptions &otherOptions) {
    Schedule other = attempt(problem, otherSplits, otherOptions);
    return priceOf(other) < priceOf(best) && (best = std::move(other), true);
  };
  // Groups are priced by estimates of their memory. Where a plan spills, a more careful one may
  // not.
  for (double fill : {0.75, 0.6})
    if (best.spilledBytes > 0 && improves(splits, {greedy, fill}))
      options.fill = fill;
  for (double weightPrice : {0.5, 1.5}) {
    std::vector<Split> other = isHeavy(problem) ? chooseSplits(problem, weightPrice) : splits;
    if (other == std::exchange(splits, other) || !improves(other, options))
      break;
  }
  return best;
}

} // namespace dx
