#include "profiler/rules/rules.h"

namespace dx::rules {

std::optional<Finding> dramSpills(const Profile &profile) {
  Stake stake(profile, Resource::Dram, [](const Command &, const Event &event) {
    return event.cargo == Cargo::Spill ? 1 : 0;
  });
  if (!stake.matters)
    return std::nullopt;
  return stake.of(
      {.rule = "dram_spills",
       .title = "Tensors that do not fit SRAM pass through DRAM",
       .evidence = std::format(
           "These layers store and load {} of their tensors, and a core has {} of SRAM.",
           bytesText(stake.sum(&LayerProfile::spillBytes)),
           bytesText(profile.run.target().sram_bytes())),
       .remedy = "Use a smaller input or fewer channels in these layers, or choose a target with "
                 "more SRAM.",
       .changes = {Change::MoreSram, Change::FasterDram}});
}

} // namespace dx::rules
