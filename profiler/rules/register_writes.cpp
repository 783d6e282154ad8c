#include "profiler/rules/rules.h"

namespace dx::rules {

std::optional<Finding> registerWrites(const Profile &profile) {
  Stake stake(profile,
              [](const Charge &charge, const Event &) { return charge.isForRegisters() ? 1 : 0; });
  if (!stake.matters())
    return std::nullopt;
  int64_t writes = 0;
  for (const Instruction &instruction : profile.run.instructions)
    writes += instruction.writes;
  return stake.of(
      {.rule = "register_writes",
       .title = "Engines wait for their commands",
       .evidence = std::format("{} take {}, each of which comes from DRAM and takes a cycle.",
                               counted(std::ssize(profile.run.instructions), "command"),
                               counted(writes, "register write")),
       .remedy = "Join small steps into larger ones, such as one op over a whole axis in place of "
                 "one for each entry.",
       .changes = {Change::FasterDram, Change::MoreSram}});
}

} // namespace dx::rules
