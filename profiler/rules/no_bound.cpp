#include "profiler/rules/rules.h"

#include <cmath>

namespace dx::rules {

static constexpr double kBusy = 0.8;

std::optional<Finding> noBound(const Profile &profile) {
  auto [share, busiest] = std::ranges::max(std::vector<std::pair<double, Resource>>{
      {profile.busyShare(Engine::Matrix), Resource::Matrix},
      {profile.busyShare(Engine::Vector), Resource::Vector},
      {profile.dramShare(), Resource::Dram}});
  Stake stake(profile, [resource = busiest](const Charge &charge, const Event &event) {
    return charge.wait || event.resource != resource ? 1 : 0;
  });
  if (share > kBusy || !stake.matters)
    return std::nullopt;
  // The busiest resource has its work to do, whatever overlaps it.
  stake.cycles = std::min<int64_t>(
      stake.cycles, std::llround((1 - share) * static_cast<double>(profile.performance.cycles)));
  Finding finding{.rule = "no_bound",
                  .title = "The engines wait for each other",
                  .evidence =
                      std::format("Nothing is busy for more than {:.0f}% of the run: the matrix "
                                  "engine for {}, the vector engine for {} and DRAM for {}.",
                                  100 * kBusy, percentText(profile.busyShare(Engine::Matrix)),
                                  percentText(profile.busyShare(Engine::Vector)),
                                  percentText(profile.dramShare())),
                  .remedy = "Use fewer and larger layers, and fewer steps that need a whole tensor "
                            "before the next can start.",
                  .changes = {Change::NoLatency}};
  if (profile.run.program.greedy_schedule()) {
    finding.remedy += " Compile with --opt_level 1, which searches for more overlap.";
    finding.changes.push_back(Change::FullSearch);
  }
  if (sharesFrames(profile)) {
    finding.remedy += " With --optimize throughput, cores do not wait for each other.";
    finding.changes.push_back(Change::Throughput);
  }
  return stake.of(finding);
}

} // namespace dx::rules
