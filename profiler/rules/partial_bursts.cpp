#include "profiler/rules/rules.h"

namespace dx::rules {

/// A transfer that uses more of its bursts is left alone.
static constexpr double kWellUsed = 0.75;

std::optional<Finding> partialBursts(const Profile &profile) {
  int64_t paid = 0;
  int64_t used = 0;
  Stake stake(profile, Resource::Dram, [&](const Command &command, const Event &event) {
    int64_t bytes = command.at(Slot::Output).bytes();
    if (shareOf(bytes, event.dramBytes) > kWellUsed)
      return 0.0;
    paid += event.dramBytes;
    used += bytes;
    return 1 - shareOf(bytes, event.dramBytes);
  });
  if (!stake.matters)
    return std::nullopt;
  int64_t burst = profile.run.target().dram_burst_bytes();
  return stake.of(
      {.rule = "partial_bursts",
       .title = "Short runs waste their DRAM bursts",
       .evidence =
           std::format("These transfers pay for {} in bursts of {} bytes, and use {} of them.",
                       bytesText(paid), burst, percentText(shareOf(used, paid))),
       .remedy = std::format("Slice, stride or gather these tensors in runs of a multiple of {} "
                             "bytes, or give the model only the part that it reads.",
                             burst),
       .changes = {Change::ShorterBursts}});
}

} // namespace dx::rules
