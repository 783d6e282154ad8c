#pragma once

#include "dialects/npu/types.h"
#include "quant/measures.h"

namespace dx {

constexpr int kLargestWeight = 127;
/// Of 16 bits. More steps would hardly be noticed, and would leave a bias no room in its offset.
constexpr int kLargestWideWeight = 2047;

/// A convolution's weights as integers. They absorb the ratios between their input's scales:
/// `weight * ratio of its input channel = (integer - zero) * scale of its filter`.
struct Weights {
  Tensor integers;
  npu::Encoding encoding;
  npu::Encoding input;
  /// Whether they lay on a grid, and were not rounded at all.
  bool isExact = false;

  /// For each input channel, its scale over the largest.
  Eigen::ArrayXf ratios(int64_t channels) const;
  /// They stay on the float op, for the quantizer.
  void attachTo(npu::ConvOp conv) const;
  static std::optional<Weights> attachedTo(npu::ConvOp conv);
  static void detachFrom(npu::ConvOp conv);
};

/// For each input channel, the sum of the squares of its weights.
Eigen::ArrayXd strengthsOf(npu::ConvOp conv);

/// Whether each filter lies on a grid of 8 bits, as after an earlier quantization.
bool hasExactWeights(npu::ConvOp conv);

/// Rounded symmetrically, or kept exactly if they lie on a grid. Each bias fits its accumulator.
Weights nearestWeights(npu::ConvOp conv, const npu::Encoding &input);

/// Rounds the weights of each convolution whose input's encoding is known, unless that is done, and
/// attaches them. Threads first call `revise` on those that gain by it.
void reviseWeights(mlir::func::FuncOp function,
                   llvm::function_ref<void(npu::ConvOp, Weights &)> revise);

} // namespace dx
