#include "profiler/rules/rules.h"

namespace dx::rules {

static constexpr double kEven = 0.8;

/// The mean of the cores' cycles, as a share of the most.
static double evenness(const LayerProfile &layer, Resource resource) {
  int64_t sum = 0;
  int64_t most = 0;
  for (const LayerProfile::Cycles &busy : layer.busy) {
    sum += busy[resource];
    most = std::max(most, busy[resource]);
  }
  return shareOf(sum, most * std::ssize(layer.busy));
}

std::optional<Finding> idleCores(const Profile &profile) {
  if (!sharesFrames(profile))
    return std::nullopt;
  Stake stake(profile, [&](const Charge &charge, const Event &event) {
    bool computes = !charge.wait && !isDma(profile.run.command(charge.index).engine);
    double share = computes ? evenness(profile.layers[event.layer], event.resource) : 1;
    return share < kEven ? 1 - share : 0;
  });
  if (!stake.matters())
    return std::nullopt;
  const LayerProfile &worst = *stake.layers.front();
  int64_t cores = profile.run.target().cores();
  return stake.of(
      {.rule = "idle_cores",
       .title = "Cores are idle or have uneven shares",
       .evidence = std::format(
           "The first of these layers runs on {} of the {} cores, {}.", worst.cores(), cores,
           worst.cores() < cores ? "as it has too few rows or channels to share out"
                                 : "in uneven shares"),
       .remedy = std::format("Compile with --optimize throughput, which gives each core a frame, "
                             "or make the rows of these layers a multiple of {}.",
                             cores),
       .changes = {Change::Throughput}});
}

} // namespace dx::rules
