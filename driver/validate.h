#pragma once

#include "driver/agreement.h"
#include "driver/kernel/library.h"
#include "driver/simulate.h"

namespace dx {

struct ValidateOptions {
  Path program;
  /// The float ONNX model.
  Path model;
  Path input;
  /// May be empty. Classes, or with a task boxes.
  Path labels;
  /// One of yoloTasks(), or empty.
  std::string task;
  /// With a task, where to draw the boxes. May be empty.
  Path drawFolder;
  bool layers = false;
  Progress progress;
  /// If set, it is given each sample's outputs, in order. A `ppu` has none of the float model.
  std::function<void(llvm::ArrayRef<Tensor> real, llvm::ArrayRef<Tensor> simulated)> sink;
  /// With the program's kernels, their references stand in the float model.
  Kernels kernels;
};

/// How one stored tensor of the integer module compares with float, over any number of samples.
struct LayerError {
  std::string name;
  /// The ONNX nodes that were fused into it.
  std::vector<std::string> nodes;
  int64_t bits = 0;
  /// Against the float layer on the integer layer's own inputs.
  Agreement own;
  /// Against the float model.
  Agreement accumulated;
  /// The float model's values, and those of them that the encoding cannot hold.
  int64_t values = 0;
  int64_t clipped = 0;
  /// In the order of computing.
  int64_t position = 0;
};

struct ValidateResult {
  struct WorstSample {
    std::string name;
    /// Its worst output or part.
    Agreement output;
  };

  /// In percent, of the float model and of the simulator.
  struct Score {
    enum Kind : uint8_t { Top1, MeanAveragePrecision };
    Kind kind;
    double real;
    double integer;

    const char *name() const { return kind == Top1 ? "top-1" : "mAP"; }
  };

  /// The confident boxes of the float model and of the simulator, and those that only one has.
  struct Boxes {
    int64_t real = 0;
    int64_t integer = 0;
    int64_t lost = 0;
    int64_t gained = 0;
  };

  int64_t samples = 0;
  /// What the user should know to read the figures.
  std::vector<std::string> notes;
  /// Where the simulator first differs from the integer module. Nothing if it is bit-exact.
  std::optional<std::string> mismatch;
  /// The simulator against the float model. None for a program with a `ppu`.
  std::vector<OutputAgreement> outputs;
  std::optional<WorstSample> worstSample;
  /// If there are labels.
  std::optional<Score> score;
  /// If there is a task.
  std::optional<Boxes> boxes;
  /// Worst first.
  std::vector<Path> drawings;
  /// By their own errors, worst first.
  std::vector<LayerError> layers;
  Performance performance;
};

/// Compares the simulator with the integer module beside the program, and with the float model.
ValidateResult validate(const ValidateOptions &options);

} // namespace dx
