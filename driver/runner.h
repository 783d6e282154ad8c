#pragma once

#include "runtime/samples.h"
#include "simulator/performance.h"
#include "simulator/simulator.h"
#include "support/progress.h"

namespace dx {

/// The samples that share one run of a program. The last batch may have fewer than its frames.
struct Batch {
  int64_t first = 0;
  std::vector<std::string> names;
  std::vector<Simulator::Tensors> inputs;

  static Batch load(const Samples &samples, int64_t index, int64_t frames);
};

/// The outputs of samples, joined along their first axes. Those whose shapes depend on the data
/// cannot be, and go under `name/sample`.
std::vector<NamedTensor> joinResults(const Ports &ports,
                                     llvm::ArrayRef<Simulator::Tensors> samples);

/// A program's file, ready to run. Threads may share it. Errors name the file.
class Runner {
public:
  /// Only reads the file. The program is checked and timed when it is first needed.
  explicit Runner(Path path);

  const Ports &inputs() const { return inputs_; }
  /// With a `ppu`, its records.
  const Ports &outputs() const { return outputs_; }
  const Simulator &simulator() const;
  Performance performance() const;

  /// Of a file or a folder, as this program takes them.
  SampleFiles samplesAt(const Path &path, const Path &excluded = {}) const;
  /// The outputs of each frame.
  std::vector<Simulator::Tensors> run(const Batch &batch) const;
  /// On all threads, and joined.
  std::vector<NamedTensor> run(const Samples &samples, const Progress &progress = {}) const;
  /// Through the preprocessing, for rows x columns x BGR bytes.
  std::vector<NamedTensor> runImage(const Tensor &image) const;

private:
  Path path_;
  /// Until the simulator takes it.
  mutable proto::Program contents_;
  Ports inputs_;
  Ports outputs_;
  std::string preprocessing_;
  int64_t frames_;

  mutable std::mutex mutex_;
  mutable std::unique_ptr<Simulator> simulator_;
  mutable std::vector<Memory> spareMemories_;
};

} // namespace dx
