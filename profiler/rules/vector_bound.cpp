#include "profiler/rules/rules.h"

namespace dx::rules {

std::optional<Finding> vectorBound(const Profile &profile) {
  Stake stake(profile, Resource::Vector, [](const Command &, const Event &) { return 1; });
  if (!stake.matters())
    return std::nullopt;
  Finding finding{
      .rule = "vector_bound",
      .title = "The vector engine holds up the run",
      .evidence = std::format(
          "It is busy for {} of the run, at up to {} bytes a cycle, and the matrix engine for {}.",
          percentText(profile.busyShare(Engine::Vector)), profile.run.target().vector_lanes(),
          percentText(profile.busyShare(Engine::Matrix))),
      .remedy = "Do these steps on fewer values, let a stride replace a pool, or leave a last "
                "softmax or box decoding to your own code with --compile_output_nodes.",
      .changes = {Change::MoreLanes}};
  Stake moves(profile, Resource::Vector, [](const Command &command, const Event &) {
    return command.opcode == Opcode::Transpose || command.opcode == Opcode::Copy ? 1 : 0;
  });
  // More lanes would make a transpose slower.
  if (2 * moves.cycles > stake.cycles) {
    finding.evidence +=
        " Most of this is copying and transposing, for these layers or their neighbours.";
    finding.remedy = "Avoid a Transpose or Reshape that moves the channels, and a Concat or Slice "
                     "of few channels.";
    finding.changes.clear();
  }
  return stake.of(finding);
}

} // namespace dx::rules
