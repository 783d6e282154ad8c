#pragma once

#include "driver/simulate.h"

namespace dx {

struct ValidateOptions {
  Path program;
  /// The float ONNX model.
  Path model;
  Path input;
  /// May be empty.
  Path labels;
  Progress progress;
};

struct ValidateResult {
  struct Output {
    std::string name;
    double sqnrDb;
    double cosine;
  };

  int64_t samples = 0;
  /// Whether the float model is the very file that was compiled.
  bool sameModel = true;
  /// Where the simulator first differs from the integer module. Nothing if it is bit-exact.
  std::optional<std::string> mismatch;
  /// The simulator against the float model.
  std::vector<Output> outputs;
  /// In percent, of the float model and of the simulator, if there are labels.
  std::optional<std::pair<double, double>> top1;
  Performance performance;
};

/// Compares the simulator with the integer module beside the program, and with the float model.
ValidateResult validate(const ValidateOptions &options);

} // namespace dx
