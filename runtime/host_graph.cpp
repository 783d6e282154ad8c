#include "runtime/host_graph.h"

#include "support/error.h"

namespace dx {

/// A program holds all its data. External data is looked for here, where there can be no file.
static constexpr const char *kNoFolder = "/dev/null";

HostGraph::HostGraph(const proto::HostGraph &graph)
    : subject_(std::format("the host graph from node '{}' on",
                           graph.nodes().empty() ? "" : graph.nodes(0).name())),
      session_(concerning(subject_, [&] { return OnnxSession(graph.model(), kNoFolder); })) {
  for (const proto::Port &port : graph.inputs())
    inputs_.push_back(port.name());
  for (const proto::Port &port : graph.outputs())
    outputs_.push_back(port.name());
}

std::vector<Tensor> HostGraph::run(llvm::ArrayRef<Tensor> inputs) const {
  std::vector<NamedTensor> feeds;
  for (auto [name, tensor] : llvm::zip_equal(inputs_, inputs))
    feeds.push_back({name, tensor});
  return concerning(subject_, [&] { return session_.run(feeds, outputs_); });
}

} // namespace dx
