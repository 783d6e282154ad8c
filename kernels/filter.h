#pragma once

#include "support/tensor.h"
#include "support/window.h"

namespace dx::kernels {

/// A convolution's weights, centred and packed for this CPU, once for many runs.
struct Filter {
  struct Input {
    DType type;
    /// One value, or one for each channel. Padding has these values too.
    std::vector<int32_t> zeroPoints;
  };

  /// `weights` is outputs x rows x columns x inputs of a group, with any strides.
  Filter(const Tensor &weights, int32_t weightZero, int64_t groups, const Window &window,
         Input input);

  Input input;
  int64_t groups;
  int64_t groupInputs;
  int64_t groupOutputs;
  /// Each channel has one input, and weights that fit int16. They are packed by tap, in rows of
  /// `start.size()`.
  bool depthwise;
  /// A pixel's inputs are read in this many contiguous runs: kernel rows, or taps if dilated.
  int64_t runs;
  int64_t wordsInRun = 0;

  /// The weights in base 256, least digit first, as DotOperands takes them. Most need one plane.
  std::vector<Tensor> planes;
  /// For each output channel, what the input's zero points add to its sum. Both are padded.
  std::vector<int64_t> start;
  std::vector<int32_t> narrowStart;
  /// No sum has a larger magnitude.
  double bound = 0;

  /// The words of a plane from this output channel on, which starts a block of its group.
  const int32_t *words(size_t plane, int64_t channel) const;
};

} // namespace dx::kernels
