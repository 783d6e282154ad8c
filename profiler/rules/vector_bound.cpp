#include "profiler/rules/rules.h"

namespace dx::rules {

std::optional<Finding> vectorBound(const Profile &profile) {
  Stake stake(profile, Resource::Vector, [](const Command &, const Event &) { return 1; });
  if (!stake.matters)
    return std::nullopt;
  return stake.of(
      {.rule = "vector_bound",
       .title = "The vector engine holds up the run",
       .evidence = std::format(
           "It is busy for {} of the run, at up to {} bytes a cycle, and the matrix engine for {}.",
           percentText(profile.busyShare(Engine::Vector)), profile.run.target().vector_lanes(),
           percentText(profile.busyShare(Engine::Matrix))),
       .remedy = "Do these steps on fewer values, let a stride replace a pool, or leave a last "
                 "softmax or box decoding to your own code with --compile_output_nodes.",
       .changes = {Change::MoreLanes}});
}

} // namespace dx::rules
