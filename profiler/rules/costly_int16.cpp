#include "profiler/rules/rules.h"

#include "targets/cost.h"

namespace dx::rules {

static Command narrowed(Command command) {
  for (Operand &operand : command.operands)
    operand.type = DType::I8;
  return command;
}

std::optional<Finding> costlyInt16(const Profile &profile) {
  Stake stake(profile, Resource::Matrix, [&](const Command &command, const Event &event) {
    return 1 - shareOf(cycles(profile.run.target(), narrowed(command)), event.end - event.begin);
  });
  if (!stake.matters())
    return std::nullopt;
  return stake.of(
      {.rule = "costly_int16",
       .title = "16-bit operands slow the matrix engine",
       .evidence = std::format(
           "{} of the MACs have a 16-bit operand, and each such operand doubles their cycles.",
           percentText(profile.performance.int16MacShare)),
       .remedy = "Compile with --precision int8 or a smaller --precision_budget, and check the "
                 "accuracy with 'dx_com validate'.",
       .changes = {Change::Int8}});
}

} // namespace dx::rules
