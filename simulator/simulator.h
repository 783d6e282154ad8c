#pragma once

#include "runtime/host_graph.h"
#include "simulator/execution.h"

namespace dx {

/// Runs a program for values and cycles, from its register writes and constants alone.
class Simulator {
public:
  /// Decodes, checks and times the program. Throws if it has a fault.
  explicit Simulator(proto::Program program);
  Simulator(const Simulator &) = delete;
  Simulator &operator=(const Simulator &) = delete;
  ~Simulator() = default;

  const proto::Program &program() const { return program_; }
  llvm::ArrayRef<Instruction> instructions() const { return instructions_; }
  const Timing &timing() const { return timing_; }

  /// The model's outputs for its inputs, both as the ONNX model has them.
  std::vector<Tensor> run(llvm::ArrayRef<Tensor> inputs, const Memory &memory) const;
  std::vector<Tensor> run(llvm::ArrayRef<Tensor> inputs) const {
    return run(inputs, Memory(program_));
  }

private:
  proto::Program program_;
  std::vector<Instruction> instructions_;
  Timing timing_;
  std::vector<Phase> phases_;
  std::vector<std::vector<Step>> steps_;
  std::vector<HostGraph> hostGraphs_;
};

} // namespace dx
