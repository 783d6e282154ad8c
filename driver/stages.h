// From a calibrated function to a program. Trials and the real compilation take the same steps.
#pragma once

#include "codegen/passes.h"
#include "driver/pipeline.h"
#include "driver/recipe.h"
#include "targets/program.pb.h"

namespace dx {

/// What becomes of a calibrated function.
struct Quantized {
  struct Options {
    bool keepsSettled = false;
    bool isDumped = false;
  };

  /// If it is kept: the float function with its final ranges, weights and biases.
  std::unique_ptr<Pipeline> settled;
  std::unique_ptr<Pipeline> integer;
};

/// Works on a copy of `real`.
Quantized quantize(const Pipeline &real, const Recipe &recipe, ScalingCache &cache,
                   Quantized::Options options = {});
/// The program lacks what it says of its model.
proto::Program generate(Pipeline &pipeline, const NpuToAtomOptions &backEnd);

} // namespace dx
