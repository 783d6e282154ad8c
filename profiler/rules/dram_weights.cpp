#include "profiler/rules/rules.h"

namespace dx::rules {

std::optional<Finding> dramWeights(const Profile &profile) {
  Stake stake(profile, Resource::Dram, [](const Command &, const Event &event) {
    return event.cargo == Cargo::Weights ? 1 : 0;
  });
  if (!stake.matters())
    return std::nullopt;

  int64_t loaded = 0;
  for (const LayerProfile &layer : profile.layers)
    loaded += layer.weightBytes;
  int64_t stored = std::ssize(profile.run.program.constants());
  Finding finding{.rule = "dram_weights",
                  .title = "Layers wait for their weights",
                  .evidence = std::format(
                      "A run loads {} for {} of constants, and keeps DRAM busy for {} of its time.",
                      bytesText(loaded), bytesText(stored), percentText(profile.dramShare())),
                  .remedy = "Give these layers fewer weights, or choose a target with faster DRAM.",
                  .changes = {Change::FasterDram}};
  if (sharesFrames(profile)) {
    finding.remedy += " With --optimize throughput, the frames of a run share each load.";
    finding.changes.push_back(Change::Throughput);
  }
  if (4 * loaded > 5 * stored) {
    finding.remedy += " With more SRAM, fewer would be loaded again.";
    finding.changes.push_back(Change::MoreSram);
  }
  return stake.of(finding);
}

} // namespace dx::rules
