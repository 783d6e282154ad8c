#pragma once

#include "runtime/samples.h"
#include "simulator/simulator.h"
#include "support/progress.h"

namespace dx {

/// One run of a program, as modelled.
struct Performance {
  std::string target;
  bool randomCalibration = false;
  int64_t frames = 1;
  int64_t cycles = 0;
  double fps = 0;
  int64_t macs = 0;
  /// The share of the matrix engines' peak that the model's own products use.
  double macUtilization = 0;
  double int16MacShare = 0;
  int64_t dramBytes = 0;

  static Performance of(const proto::Program &program, const Timing &timing);
};

/// Reads and checks a program. Errors name the file.
std::unique_ptr<Simulator> loadSimulator(const Path &program);

/// The samples at `path`, as this program takes them.
SampleFiles samplesFor(const proto::Program &program, const Path &path, const Path &excluded = {});

struct SimulateOptions {
  Path program;
  Path input;
  Path outputFolder;
  Progress progress;
};

struct SimulateResult {
  int64_t samples = 0;
  int64_t files = 0;
  Performance performance;
};

/// Writes a .npz file of outputs for each input file: all of them whole, or none.
SimulateResult simulate(const SimulateOptions &options);

} // namespace dx
