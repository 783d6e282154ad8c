#include "simulator/simulator.h"

#include "simulator/byte_set.h"
#include "simulator/checks.h"
#include "support/error.h"

namespace dx {

Simulator::Simulator(proto::Program program)
    : program_(std::move(program)), instructions_(decode(program_)) {
  checkRanges(program_, instructions_);
  timing_ = timeProgram(program_, instructions_);
  checkRaces(program_, instructions_, timing_.order);
  checkInitialised(program_, instructions_, timing_.order);
  steps_ = planExecution(program_, instructions_, timing_.order);
}

std::vector<Tensor> Simulator::run(llvm::ArrayRef<Tensor> inputs, const Memory &memory) const {
  if (std::ssize(inputs) != program_.inputs_size())
    throw Error(
        std::format("the program takes {} inputs, not {}", program_.inputs_size(), inputs.size()));
  for (auto [port, input] : llvm::zip(program_.inputs(), inputs))
    store(port, input, memory.view(operandOf(port)));
  for (const Step &step : steps_)
    step(memory);
  std::vector<Tensor> outputs;
  for (const proto::Port &port : program_.outputs())
    outputs.push_back(load(port, memory.view(operandOf(port))));
  return outputs;
}

} // namespace dx
