#pragma once

#include "driver/config.h"
#include "driver/simulate.h"

namespace dx {

struct CompileOptions {
  Path model;
  Path outputFolder;
  Config config;
  /// A built-in target's name, or a file.
  std::string target = "m1";
  int optLevel = 1;
  bool randomCalibration = false;
  /// If set, the module is written here after each stage.
  Path dumpFolder;
  Progress progress;
};

struct CompileResult {
  Path program;
  Path module;
  std::string method;
  int64_t samples = 0;
  Performance performance;
};

/// Writes the program and its integer module, both whole or neither.
CompileResult compile(const CompileOptions &options);

} // namespace dx
