// After Nagel et al., "Data-Free Quantization" (arXiv 1906.04721), with measured means.
#include "dialects/diagnostics.h"
#include "dialects/npu/builder.h"
#include "kernels/real.h"
#include "quant/passes.h"
#include "quant/weights.h"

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

/// For each filter, what rounding adds to the mean of its sums.
std::vector<double> driftsOf(ConvOp conv, const Weights &rounded) {
  Eigen::ArrayXf mean = channelMeasure(conv.getInput(), measure::kMean).cast<float>();
  Tensor weights = constantOf(conv.getWeights());
  int64_t inputs = weights.channels();
  int64_t filters = weights.size(0) / conv.getGroups();
  Eigen::VectorXf coverage = coverageOf(conv);
  Eigen::ArrayXf stretches = rounded.ratios(mean.size()).inverse();
  std::vector<double> drifts(mean.size() == 0 ? 0 : weights.size(0));
  for (int64_t c = 0; c < std::ssize(drifts); ++c) {
    Tensor integers = rounded.integers.slice(0, c, 1).cast(DType::F32);
    Tensor filter = weights.slice(0, c, 1);
    int64_t first = c / filters * inputs;
    auto steps = static_cast<float>(rounded.encoding.scale(c)) * stretches.segment(first, inputs);
    for (int64_t tap = 0; tap < coverage.size(); ++tap) {
      auto errors = arrayOf(integers).segment(tap * inputs, inputs) * steps -
                    arrayOf(filter).segment(tap * inputs, inputs);
      drifts[c] += coverage[tap] * (errors * mean.segment(first, inputs)).sum();
    }
  }
  return drifts;
}

void correctBiases(func::FuncOp function) {
  DenseMap<Value, std::vector<double>> drifts;
  for (ConvOp conv : function.getOps<ConvOp>())
    drifts[conv] = {};
  reviseWeights(function, [&](ConvOp conv, Weights &weights) {
    drifts.find(conv)->second = driftsOf(conv, weights);
  });
  for (PointwiseOp op : function.getOps<PointwiseOp>()) {
    Stage stage = Stage::of(op);
    std::vector<float> biases;
    for (double drift : drifts.lookup(op.getInput()))
      biases.push_back(static_cast<float>(stage.biasAt(std::ssize(biases)) -
                                          stage.scaleAt(std::ssize(biases)) * drift));
    if (!biases.empty())
      op.setBias(biases);
  }
}

struct CorrectBias : impl::CorrectBiasBase<CorrectBias> {
  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] { correctBiases(getOperation()); })))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
