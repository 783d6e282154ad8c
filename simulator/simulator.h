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

  /// A sample's inputs or outputs, as the ONNX model has them.
  using Tensors = std::vector<Tensor>;

  /// The outputs of each frame of one run. Frame f computes sample f, and with fewer samples than
  /// frames they repeat. `names`, if given, are what errors call the samples.
  std::vector<Tensors> runFrames(llvm::ArrayRef<Tensors> samples, const Memory &memory,
                                 llvm::ArrayRef<std::string> names = {}) const;

  /// The outputs for one sample.
  Tensors run(llvm::ArrayRef<Tensor> inputs, const Memory &memory) const {
    return runFrames(inputs.vec(), memory).front();
  }
  Tensors run(llvm::ArrayRef<Tensor> inputs) const { return run(inputs, Memory(program_)); }

private:
  struct Frame;
  /// The host's work for one frame, before and after the commands of a phase.
  void startPhase(size_t phase, Frame &frame, const Memory &memory) const;
  void endPhase(size_t phase, Frame &frame, const Memory &memory) const;

  proto::Program program_;
  std::vector<Instruction> instructions_;
  Timing timing_;
  std::vector<Phase> phases_;
  std::vector<std::vector<Step>> steps_;
  std::vector<HostGraph> hostGraphs_;
};

} // namespace dx
