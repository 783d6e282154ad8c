#pragma once

#include "quant/quantizer.h"

namespace dx {

/// The constants of an npu.rescale. Those that it does not need are absent.
struct IntegerStage {
  StageSettings settings;
  Tensor scale;
  Tensor addendScale;
  Tensor table;
  Tensor outputScale;
  /// A bias was too large for its offset, and the input's gain was raised to make it fit.
  bool overflows = false;
};

/// The values that the stage's scale and bias make of `range`.
Range rangeThrough(Range range, const npu::Stage &stage);

IntegerStage quantizeStage(const npu::Stage &stage, const Meaning &input,
                           const std::optional<Meaning> &addend, const npu::Encoding &output);

} // namespace dx
