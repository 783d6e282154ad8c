// The checker of schedules. It knows nothing of how they are found. That each step reads what it
// should is left to the simulator, which sees the program itself.
#include "codegen/schedule/allocation.h"
#include "codegen/schedule/problem.h"

#include "llvm/ADT/MapVector.h"

#include <format>

namespace dx {

static void require(bool holds, std::string_view fault) {
  if (!holds)
    throw std::logic_error(std::format("the scheduler {}", fault));
}

static void checkTiles(const Problem &problem, const Schedule &schedule) {
  std::vector<int64_t> computed(problem.layers.size());
  for (const Schedule::Step &step : schedule.steps)
    computed.at(step.layer) += step.tile ? product(step.tile->shape) : 0;
  for (const Nest &nest : problem.layers)
    require(computed.at(nest.id) == product(nest.extents()),
            "gave tiles that do not make up " + nest.name);
}

static void checkRegions(const Machine &machine, const Schedule &schedule) {
  llvm::MapVector<size_t, Lifetime> lifetimes;
  for (auto [index, step] : llvm::enumerate(schedule.steps)) {
    for (const std::optional<Schedule::Site> &site : step.sites) {
      if (!site || site->inDram)
        continue;
      const Placement &view = site->view;
      auto now = static_cast<int64_t>(index);
      Lifetime first{now, now, schedule.regions.at(view.buffer).bytes};
      require(view.offset >= 0 &&
                  (view.offset + view.layout.cosize()) * bytesOf(view.type) <= first.bytes,
              "gave a view that leaves its region");
      lifetimes.try_emplace(view.buffer, first).first->second.last = now;
    }
  }
  for (int core = 0; core < machine.cores; ++core) {
    std::vector<Lifetime> own;
    Dims addresses;
    for (const auto &[index, lifetime] : lifetimes) {
      if ((schedule.regions[index].cores >> core & 1) == 0)
        continue;
      own.push_back(lifetime);
      addresses.push_back(schedule.regions[index].address);
    }
    require(isValidAllocation(own, addresses, machine.sramBytes), "gave regions that overlap");
  }
}

void checkSchedule(const Problem &problem, const Schedule &schedule) {
  checkTiles(problem, schedule);
  checkRegions(problem.machine, schedule);
}

} // namespace dx
