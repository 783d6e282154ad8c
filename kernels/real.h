// Float arithmetic for calibration. Tensors are dense, with channels last. Each call runs on its
// caller's thread alone, so that results do not depend on the number of threads.
#pragma once

#include "support/arithmetic.h"
#include "support/formula.h"
#include "support/tensor.h"
#include "support/window.h"

#include <memory>

namespace dx::kernels::real {

/// A convolution of fixed shapes, with its weights packed once. Threads may share it.
class Convolution {
public:
  /// `weights` is outputs x rows x columns x inputs of a group. Their memory must outlive it.
  Convolution(DimsRef input, const Tensor &weights, int64_t groups, const Window &window,
              DimsRef output);
  void run(const Tensor &input, const Tensor &output) const;

private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Batches of matrix products. `a` and `b` may have any strides.
void matmul(const Tensor &a, const Tensor &b, const Tensor &output);

/// Where one tap of a window lies inside the input.
struct Tap {
  int64_t row;
  int64_t column;
  Box outputs;
  Box inputs;
  Dims steps;

  /// What it reads for `outputs`.
  Tensor of(const Tensor &input) const { return input.slice(inputs, steps); }
};

/// Those that are not always padding.
std::vector<Tap> tapsOf(const Window &window, DimsRef input, DimsRef output);

/// Combines the values in each window, without the padding.
void pool(Combine combine, const Tensor &input, const Window &window, const Tensor &output);

/// Combines values along the axes on which the output has size 1.
void reduce(Combine combine, const Tensor &input, const Tensor &output);

/// Resamples axis 1: each output row is its row of `weights` times the rows from its position on.
void resize(const Tensor &input, DimsRef positions, const Tensor &weights, const Tensor &output);

/// Broadcasts `a` and `b` to the output's shape. Either may be the output itself.
void elementwise(Combine combine, const Tensor &a, const Tensor &b, const Tensor &output);

/// `output = f(input * scale + bias)`, with the addend times its scale added before or after `f`.
struct Pointwise {
  /// Each has one value, or one for each channel.
  std::vector<float> scale;
  std::vector<float> bias;
  Formula function;
  float addendScale = 1;
  bool addAfter = false;

  /// `addend` may be absent, and is broadcast.
  void run(const Tensor &input, const Tensor &addend, const Tensor &output) const;
};

struct Extremes {
  float low;
  float high;
  bool hasNan = false;
};

Extremes extremesOf(const Tensor &tensor);

/// An entry for each channel. A value that is not finite leaves a variance that is not.
struct Moments {
  std::vector<double> low;
  std::vector<double> high;
  std::vector<double> mean;
  std::vector<double> variance;
};

Moments momentsOf(const Tensor &tensor);

} // namespace dx::kernels::real
