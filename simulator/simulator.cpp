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

struct Simulator::Frame {
  int64_t number;
  /// What the host has just read, or is about to write.
  Tensors tensors;
  std::map<std::string, Tensor> onHost;
};

void Simulator::startPhase(size_t phase, Frame &frame, const Memory &memory) const {
  if (phase > 0)
    frame.tensors = hostGraphs_[phase - 1].run(frame.tensors);
  else if (std::ssize(frame.tensors) != program_.inputs_size())
    throw Error(std::format("the program takes {} inputs, not {}", program_.inputs_size(),
                            frame.tensors.size()));
  for (auto [port, tensor] : llvm::zip(phases_[phase].written, frame.tensors)) {
    if (port.on_host() || phase == 0)
      frame.onHost[port.name()] = tensor;
    if (!port.on_host())
      store(port, tensor, memory.view(operandOf(port, frame.number)));
  }
}

void Simulator::endPhase(size_t phase, Frame &frame, const Memory &memory) const {
  frame.tensors.clear();
  for (const proto::Port &port : phases_[phase].read) {
    if (port.on_host() && !frame.onHost.contains(port.name()))
      throw Error(std::format("nothing in the program gives '{}'", port.name()));
    frame.tensors.push_back(load(port, port.on_host()
                                           ? frame.onHost[port.name()]
                                           : memory.view(operandOf(port, frame.number))));
  }
  if (program_.ppu() && phase + 1 == phases_.size())
    frame.tensors = {recordsOf(frame.tensors.at(0))};
}

std::vector<Simulator::Tensors> Simulator::runFrames(llvm::ArrayRef<Tensors> samples,
                                                     const Memory &memory,
                                                     llvm::ArrayRef<std::string> names) const {
  if (samples.empty() || std::ssize(samples) > framesOf(program_))
    throw Error(std::format("a run of the program takes from 1 to {} samples, not {}",
                            framesOf(program_), samples.size()));
  std::vector<Frame> frames;
  frames.reserve(framesOf(program_));
  for (int64_t number = 0; number < framesOf(program_); ++number)
    frames.push_back({number, samples[number % samples.size()]});
  auto forEachFrame = [&](llvm::function_ref<void(Frame &)> work) {
    for (Frame &frame : frames) {
      if (names.empty())
        work(frame);
      else
        concerning(names[frame.number % names.size()], [&] { work(frame); });
    }
  };
  for (size_t phase = 0; phase < phases_.size(); ++phase) {
    forEachFrame([&](Frame &frame) { startPhase(phase, frame, memory); });
    for (const Step &step : steps_[phase])
      step(memory);
    forEachFrame([&](Frame &frame) { endPhase(phase, frame, memory); });
  }
  std::vector<Tensors> outputs;
  llvm::append_range(
      outputs, llvm::map_range(frames, [](Frame &frame) { return std::move(frame.tensors); }));
  return outputs;
}

} // namespace dx
