// After Nagel et al., "Data-Free Quantization" (arXiv 1906.04721), with measured means.
#include "dialects/diagnostics.h"
#include "dialects/npu/builder.h"
#include "kernels/real.h"
#include "quant/passes.h"
#include "quant/weights.h"
#include "support/parallel.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_CORRECTBIAS
#include "quant/passes.h.inc"

namespace {

/// For each tap, the share of the windows in which it is not padding.
Eigen::VectorXf coverageOf(ConvOp conv) {
  Window window = conv.getWindow();
  Eigen::VectorXf shares = Eigen::VectorXf::Zero(window.taps());
  for (const kernels::real::Tap &tap :
       kernels::real::tapsOf(window, shapeOf(conv.getInput()), shapeOf(conv)))
    shares[tap.row * window.kernel[1] + tap.column] =
        static_cast<float>(product(tap.outputs.shape)) / static_cast<float>(product(shapeOf(conv)));
  return shares;
}

void correctBiasOf(ConvOp conv) {
  Eigen::ArrayXf mean = channelMeasure(conv.getInput(), measure::kMean).cast<float>();
  auto user = conv->hasOneUse() ? dyn_cast<PointwiseOp>(*conv->user_begin()) : nullptr;
  std::optional<Weights> rounded = user && mean.size() > 0 ? plannedWeights(conv) : std::nullopt;
  if (!rounded)
    return;
  rounded->attachTo(conv);
  if (rounded->isExact)
    return;

  Tensor weights = constantOf(conv.getWeights());
  int64_t inputs = weights.channels();
  int64_t filters = weights.size(0) / conv.getGroups();
  Eigen::VectorXf coverage = coverageOf(conv);
  Eigen::ArrayXf ratios = rounded->ratios(mean.size());
  Stage stage = Stage::of(user);
  std::vector<float> biases(weights.size(0));
  parallelFor(weights.size(0), [&](int64_t c, int) {
    Tensor integers = rounded->integers.slice(0, c, 1).cast(DType::F32);
    auto own = Eigen::seqN(c / filters * inputs, inputs);
    Eigen::ArrayXf steps = static_cast<float>(rounded->encoding.scale(c)) / ratios(own);
    double drift = 0;
    for (int64_t tap = 0; tap < coverage.size(); ++tap) {
      auto taken = Eigen::seqN(tap * inputs, inputs);
      drift +=
          coverage[tap] *
          ((arrayOf(integers)(taken) * steps - arrayOf(weights.slice(0, c, 1))(taken)) * mean(own))
              .sum();
    }
    biases[c] = static_cast<float>(stage.biasAt(c) - stage.scaleAt(c) * drift);
  });
  user.setBias(biases);
}

struct CorrectBias : impl::CorrectBiasBase<CorrectBias> {
  void runOnOperation() override {
    auto correctAll = [&] {
      for (ConvOp conv : getOperation().getOps<ConvOp>())
        atNode(conv, [&] { correctBiasOf(conv); });
    };
    if (failed(reportingErrors(getOperation(), correctAll)))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
