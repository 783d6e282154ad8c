#include "profiler/rules/rules.h"

namespace dx::rules {

/// A transfer that uses more of its bursts is left alone.
static constexpr double kWellUsed = 0.75;

static double wasteOf(const Command &transfer, const Event &event) {
  double used = shareOf(transfer.at(Slot::Output).bytes(), event.dramBytes);
  return used > kWellUsed ? 0 : 1 - used;
}

std::optional<Finding> partialBursts(const Profile &profile) {
  Stake stake(profile, Resource::Dram, wasteOf);
  if (!stake.matters())
    return std::nullopt;
  int64_t paid = 0;
  int64_t used = 0;
  for (auto [instruction, event] : llvm::zip(profile.run.instructions, profile.run.events)) {
    if (event.resource == Resource::Dram && wasteOf(instruction.command, event) > 0) {
      paid += event.dramBytes;
      used += instruction.command.at(Slot::Output).bytes();
    }
  }
  int64_t burst = profile.run.target().dram_burst_bytes();
  return stake.of(
      {.rule = "partial_bursts",
       .title = "Short runs waste their DRAM bursts",
       .evidence =
           std::format("Such transfers pay for {} in bursts of {} bytes, and use {} of them.",
                       bytesText(paid), burst, percentText(shareOf(used, paid))),
       .remedy = std::format("Slice, stride or gather these tensors in runs of a multiple of {} "
                             "bytes, or give the model only the part that it reads.",
                             burst),
       .changes = {Change::ShorterBursts}});
}

} // namespace dx::rules
