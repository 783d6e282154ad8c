#pragma once

#include "frontend/onnx/graph.h"
#include "runtime/samples.h"
#include "simulator/performance.h"
#include "simulator/simulator.h"
#include "support/progress.h"

namespace dx {

/// Reads and checks a program. Errors name the file.
std::unique_ptr<Simulator> loadSimulator(const Path &program);

/// The samples at `path`, as this program takes them.
SampleFiles samplesFor(const proto::Program &program, const Path &path, const Path &excluded = {});

/// The samples that share one run of a program. The last batch may have fewer than its frames.
struct Batch {
  int64_t first = 0;
  std::vector<std::string> names;
  std::vector<Simulator::Tensors> inputs;

  static Batch load(const SampleFiles &samples, int64_t index, int64_t frames);
};

struct SimulateOptions {
  Path program;
  Path input;
  Path outputFolder;
  Progress progress;
  /// For simulateFloat.
  InputShapes shapes;
};

struct SimulateResult {
  int64_t samples = 0;
  int64_t files = 0;
  Performance performance;
};

/// Writes a .npz file of outputs for each input file: all of them whole, or none.
SimulateResult simulate(const SimulateOptions &options);

/// Likewise for an ONNX model in place of the program, through the float module that the quantizer
/// would start from. It takes no images, and has no cycles.
SimulateResult simulateFloat(const SimulateOptions &options);

} // namespace dx
