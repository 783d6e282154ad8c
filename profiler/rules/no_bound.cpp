#include "profiler/rules/rules.h"

namespace dx::rules {

static constexpr double kBusy = 0.8;

std::optional<Finding> noBound(const Profile &profile) {
  Resource busiest =
      std::ranges::min({Resource::Matrix, Resource::Vector, Resource::Dram}, {},
                       [&](Resource resource) { return profile.idleCycles(resource); });
  Stake stake(profile, [&](const Charge &charge, const Event &event) {
    return charge.wait || event.resource != busiest ? 1 : 0;
  });
  int64_t idle = profile.idleCycles(busiest);
  stake.cycles = std::min(stake.cycles, idle);
  if (1 - shareOf(idle, profile.performance.cycles) > kBusy || !stake.matters())
    return std::nullopt;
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
