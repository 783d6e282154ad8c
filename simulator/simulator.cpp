#include "simulator/simulator.h"

#include "runtime/detections.h"
#include "simulator/byte_set.h"
#include "simulator/checks.h"
#include "support/error.h"

#include <map>

namespace dx {

Simulator::Simulator(proto::Program program)
    : program_(std::move(program)), instructions_(decode(program_)) {
  checkRanges(program_, instructions_);
  timing_ = timeProgram(program_, instructions_);
  checkRaces(program_, instructions_, timing_.order);
  checkInitialised(program_, instructions_, timing_.order);
  phases_ = phasesOf(program_, instructions_, timing_.order);
  steps_ = planExecution(program_, instructions_, phases_);
  for (const proto::HostGraph &graph : program_.host())
    hostGraphs_.emplace_back(graph);
}

std::vector<Tensor> Simulator::run(llvm::ArrayRef<Tensor> inputs, const Memory &memory) const {
  if (std::ssize(inputs) != program_.inputs_size())
    throw Error(
        std::format("the program takes {} inputs, not {}", program_.inputs_size(), inputs.size()));
  std::map<std::string, Tensor> onHost;
  std::vector<Tensor> tensors = inputs;
  for (auto [index, phase] : llvm::enumerate(phases_)) {
    if (index > 0)
      tensors = hostGraphs_[index - 1].run(tensors);
    for (auto [port, tensor] : llvm::zip(phase.written, tensors)) {
      if (port.on_host() || index == 0)
        onHost[port.name()] = tensor;
      if (!port.on_host())
        store(port, tensor, memory.view(operandOf(port)));
    }
    for (const Step &step : steps_[index])
      step(memory);
    tensors.clear();
    for (const proto::Port &port : phase.read) {
      if (port.on_host() && !onHost.contains(port.name()))
        throw Error(std::format("nothing in the program gives '{}'", port.name()));
      tensors.push_back(
          load(port, port.on_host() ? onHost[port.name()] : memory.view(operandOf(port))));
    }
  }
  if (program_.ppu())
    return {recordsOf(tensors.at(0))};
  return tensors;
}

} // namespace dx
