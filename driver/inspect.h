#pragma once

#include "driver/simulate.h"
#include "frontend/onnx/importer.h"

namespace dx {

struct ProgramSummary {
  struct Layer {
    std::vector<std::string> nodes;
    /// The engine that computes it, or "dma" if it only moves data.
    std::string engine = "dma";
    int64_t commands = 0;
    uint32_t cores = 0;
  };

  Ports inputs;
  Ports outputs;
  std::vector<Layer> layers;
  int64_t commands = 0;
  int64_t registerWrites = 0;
  int64_t constantBytes = 0;
  /// DRAM for the inputs, the outputs and the activations between layers.
  int64_t activationBytes = 0;
  int64_t sramBytes = 0;
  Performance performance;
  /// A line for each command, core by core, if it was asked for.
  std::vector<std::string> disassembly;
};

ProgramSummary inspectProgram(const Path &path, bool disassemble);

/// Where each node of an ONNX model would run.
std::vector<NodePlacement> inspectModel(const Path &path, const ImportOptions &options);

} // namespace dx
