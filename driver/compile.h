#pragma once

#include "driver/agreement.h"
#include "driver/cache.h"
#include "driver/config.h"
#include "driver/kernel/library.h"
#include "driver/recipe.h"
#include "driver/simulate.h"

namespace dx {

/// Whether the cores share one frame, or each runs its own.
enum class Optimize : uint8_t { Latency, Throughput };

struct CompileOptions {
  Path model;
  Path outputFolder;
  Config config;
  /// A built-in target's name, or a file.
  std::string target = "m1";
  int optLevel = 1;
  Recipe recipe;
  /// A calibration table to take everything from, or only the precisions. Either may be empty.
  Path table;
  Path precisionsFrom;
  bool exportQdq = false;
  bool randomCalibration = false;
  /// If set, the module is written here after each stage.
  Path dumpFolder;
  Progress progress;
  /// The name of a preset, whose steps take the place of the config's.
  std::string preset;
  /// The nodes to start and to stop at. With none, the model's own ends are used.
  std::vector<std::string> inputNodes;
  std::vector<std::string> outputNodes;
  /// Keeps on the NPU the light ops that would otherwise follow their neighbours to the host.
  bool aggressivePartitioning = false;
  /// Uses only kernels that give the same bytes on every CPU. The C library's mathematics is chosen
  /// when a process starts, so that part is left to the caller: see cli/libm.h.
  bool portable = false;
  /// Told each line that the user should read.
  std::function<void(const std::string &)> note = [](const std::string &) {};
  /// Told each doubt about the result.
  std::function<void(const std::string &)> warn = [](const std::string &) {};
  Optimize optimize = Optimize::Latency;
  /// Also writes the profiler's report.html.
  bool exportHtml = false;
  /// For whole results, and for what the samples tell. By default there is none.
  Cache cache;
  /// For custom ops, and in place of standard ones. No key holds their code, so they bar the cache.
  Kernels kernels;
  /// As Pipeline::keepReproducers. A compilation that meets an internal fault starts again with it.
  bool keepsReproducers = false;
};

struct CompileResult {
  Path program;
  Path module;
  /// Empty unless it was asked for.
  Path qdq;
  std::string method;
  /// Whether the method's ranges were only the start.
  bool refined = false;
  /// None if the model's own scales were enough.
  int64_t samples = 0;
  bool randomCalibration = false;
  /// Against the float module, on a few of the samples.
  int64_t checkedSamples = 0;
  std::vector<OutputAgreement> outputs;
  /// Without the 16-bit tensors that were chosen automatically. 0 if that choice was not made.
  int64_t plainCycles = 0;
  Performance performance;
  /// Empty unless it was asked for.
  Path report;
  /// "program", "statistics" or empty.
  std::string fromCache;
};

/// Writes the program, its integer module and any preset's config: all whole, or none.
CompileResult compile(const CompileOptions &options);

/// Writes only a table and its statistics, from which `compile` gives the same program. The result
/// has no paths and no performance.
CompileResult calibrate(const CompileOptions &options, const Path &table);

} // namespace dx
