#include "profiler/rules/rules.h"

namespace dx::rules {

std::optional<Finding> dramSpills(const Profile &profile) {
  Stake stake(profile, Resource::Dram, [](const Command &, const Event &event) {
    return event.cargo == Cargo::Spill ? 1 : 0;
  });
  if (!stake.matters())
    return std::nullopt;
  return stake.of(
      {.rule = "dram_spills",
       .title = "Tensors pass through DRAM between layers",
       .evidence = std::format(
           "These layers store and load {} of their tensors, and a core has {} of SRAM.",
           bytesText(stake.sum(&LayerProfile::spillBytes)),
           bytesText(profile.run.target().sram_bytes())),
       .remedy = "If they are too large for SRAM, use a smaller input, fewer channels or a target "
                 "with more SRAM. A tensor also goes through DRAM, at any size, if a Gather reads "
                 "it or a Transpose moves its channels: avoid those.",
       .changes = {Change::MoreSram, Change::FasterDram}});
}

} // namespace dx::rules
