#include "profiler/rules/rules.h"

namespace dx::rules {

std::optional<Finding> dramPorts(const Profile &profile) {
  Stake stake(profile, Resource::Dram, [](const Command &, const Event &event) {
    return event.cargo == Cargo::Port ? 1 : 0;
  });
  if (!stake.matters())
    return std::nullopt;
  int64_t bytes = 0;
  for (const Event &event : profile.run.events)
    bytes += event.cargo == Cargo::Port ? event.dramBytes : 0;
  return stake.of(
      {.rule = "dram_ports",
       .title = "Inputs and outputs take long to move",
       .evidence = std::format(
           "The tensors that the host writes and reads make {} of the {} of DRAM traffic.",
           bytesText(bytes), bytesText(profile.performance.dramBytes)),
       .remedy = profile.run.program.ppu()
                     ? "Use a smaller input."
                     : "Use a smaller input, or end the model with a step that shrinks its output, "
                       "such as an ArgMax or a 'ppu'.",
       .changes = {Change::FasterDram}});
}

} // namespace dx::rules
