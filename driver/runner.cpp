#include "driver/runner.h"

#include "runtime/detections.h"
#include "support/error.h"
#include "support/parallel.h"
#include "targets/program.h"

#include "llvm/ADT/Sequence.h"

#include <set>

namespace dx {

Batch Batch::load(const Samples &samples, int64_t index, int64_t frames) {
  Batch batch{.first = index * frames};
  for (int64_t sample : llvm::seq(batch.first, std::min(batch.first + frames, samples.size()))) {
    batch.names.push_back(samples.name(sample));
    batch.inputs.push_back(samples.load(sample));
  }
  return batch;
}

std::vector<NamedTensor> joinResults(const Ports &ports,
                                     llvm::ArrayRef<Simulator::Tensors> samples) {
  std::vector<NamedTensor> results;
  std::set<std::string> seen;
  for (auto [index, port] : llvm::enumerate(ports)) {
    if (!seen.insert(port.name()).second)
      continue;
    std::vector<Tensor> parts;
    for (const Simulator::Tensors &outputs : samples)
      parts.push_back(samples.size() > 1 && outputs[index].rank() == 0 ? outputs[index].reshape({1})
                                                                       : outputs[index]);
    if (parts.size() > 1 && hasOpenShape(port))
      for (auto [sample, outputs] : llvm::enumerate(samples))
        results.push_back({std::format("{}/{}", port.name(), sample), outputs[index]});
    else
      results.push_back({port.name(), parts.size() == 1 ? parts[0] : concatenate(parts, 0)});
  }
  return results;
}

Runner::Runner(Path path)
    : path_(std::move(path)), contents_(readProgram(path_)), inputs_(contents_.inputs()),
      outputs_(resultPorts(contents_)), preprocessing_(contents_.preprocessing()),
      frames_(framesOf(contents_)) {}

const Simulator &Runner::simulator() const {
  std::scoped_lock lock(mutex_);
  if (!simulator_) {
    // After a failure the contents are gone, and reading them again repeats the error.
    proto::Program program =
        contents_.has_target() ? std::exchange(contents_, {}) : readProgram(path_);
    concerning(path_.string(),
               [&] { simulator_ = std::make_unique<Simulator>(std::move(program)); });
  }
  return *simulator_;
}

Performance Runner::performance() const {
  return Performance::of(simulator().program(), simulator().timing());
}

SampleFiles Runner::samplesAt(const Path &path, const Path &excluded) const {
  return {{.path = path, .preprocessing = preprocessing_, .excluded = excluded}, inputs_};
}

std::vector<Simulator::Tensors> Runner::run(const Batch &batch) const {
  const Simulator &npu = simulator();
  std::unique_lock lock(mutex_);
  if (spareMemories_.empty())
    spareMemories_.emplace_back(npu.program());
  Memory memory = std::move(spareMemories_.back());
  spareMemories_.pop_back();
  lock.unlock();
  std::vector<Simulator::Tensors> frames = npu.runFrames(batch.inputs, memory, batch.names);
  lock.lock();
  spareMemories_.push_back(std::move(memory));
  return frames;
}

std::vector<NamedTensor> Runner::run(const Samples &samples, const Progress &progress) const {
  // Outside the loop, so that all threads prepare it.
  simulator();
  std::vector<Simulator::Tensors> outputs(samples.size());
  std::mutex mutex;
  int64_t done = 0;
  parallelFor(ceilDiv(samples.size(), frames_), [&](int64_t index, int) {
    Batch batch = Batch::load(samples, index, frames_);
    std::copy_n(run(batch).begin(), batch.inputs.size(), outputs.begin() + batch.first);
    std::scoped_lock lock(mutex);
    if (progress)
      progress("Simulating", done += std::ssize(batch.inputs), samples.size());
  });
  return joinResults(outputs_, outputs);
}

std::vector<NamedTensor> Runner::runImage(const Tensor &image) const {
  std::optional<Preprocessing> steps;
  if (!preprocessing_.empty())
    steps.emplace(preprocessing_);
  Batch batch{.inputs = {{imageAsInput(image.clone(), steps, inputs_)}}};
  return joinResults(outputs_, {run(batch).front()});
}

} // namespace dx
