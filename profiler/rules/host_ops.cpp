#include "profiler/rules/rules.h"

#include "targets/program.h"

namespace dx::rules {

std::optional<Finding> hostOps(const Profile &profile) {
  const Performance &run = profile.performance;
  if (run.hostNodes.empty())
    return std::nullopt;
  // The host's own time is not modelled. What the NPU loses is the transfers around each graph.
  Stake stake(profile, [&](const Charge &charge, const Event &event) {
    const Instruction &instruction = profile.run.instructions[charge.index];
    bool crosses = instruction.command.engine == Engine::Load ? instruction.phase > 0
                                                              : instruction.phase < run.hostGraphs;
    return event.cargo == Cargo::Port && crosses ? 1 : 0;
  });
  auto follows = [](const proto::HostGraph::Node &node) {
    return node.reason() == kFollowsNeighbours;
  };
  std::vector<proto::HostGraph::Node> nodes = run.hostNodes;
  auto followers = std::ranges::stable_partition(nodes, std::not_fn(follows));
  Finding finding{
      .rule = "host_ops",
      .title = "Nodes run on the host",
      .cycles = stake.cycles,
      .evidence = std::format("The NPU stops {} for {}, whose time is not modelled and is not in "
                              "this figure. The first is a {}: {}.",
                              counted(run.hostGraphs, "time"), counted(std::ssize(nodes), "node"),
                              nodes[0].op(), nodes[0].reason()),
      .remedy = "Replace these nodes with ops that 'dx_com inspect operators' places on the NPU, "
                "or cut them off with --compile_input_nodes or --compile_output_nodes."};
  for (const proto::HostGraph::Node &node : nodes)
    finding.layers.push_back(node.name());
  if (!followers.empty()) {
    finding.remedy +=
        std::format(" --aggressive_partitioning keeps {} of them on the NPU.", followers.size());
    finding.changes.push_back(Change::AggressivePartitioning);
  }
  return finding;
}

} // namespace dx::rules
