#pragma once

#include "driver/runner.h"
#include "frontend/onnx/graph.h"

namespace dx {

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
