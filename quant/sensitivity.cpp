// If the outputs' gradient is random signs, the mean square of a value's gradient is the noise that
// the outputs get from unit noise in that value. So one backward pass scores every tensor at once.
#include "quant/sensitivity.h"

#include "dialects/diagnostics.h"
#include "dialects/npu/parts.h"
#include "dialects/npu/types.h"
#include "interpreter/gradients.h"
#include "quant/encodings.h"
#include "quant/measures.h"
#include "quant/noise.h"
#include "quant/passes.h"
#include "support/parallel.h"

#include <random>

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_MEASURESENSITIVITY
#include "quant/passes.h.inc"

llvm::SetVector<Value> judgedValues(func::FuncOp function) {
  llvm::SetVector<Value> values;
  for (Operation &op : function.getOps()) {
    auto combine = op.getAttrOfType<CombineAttr>("combine");
    bool decides =
        combine && (isComparison(combine.getValue()) || combine.getValue() == Combine::ArgMax);
    for (Value operand : op.getOperands())
      if ((decides || isa<func::ReturnOp, HostOp, FilterOp>(op)) && !isOnHost(operand.getType()) &&
          !operand.getDefiningOp<ConstantOp>())
        values.insert(operand);
  }
  return values;
}

namespace {

/// A part of a judged value, and the size of gradient that makes its noise a share of its signal.
struct Probe {
  Box box;
  float size;
};

std::vector<Probe> probesOf(Value value) {
  Eigen::ArrayXd power =
      channelMeasure(value, measure::kMean).square() + channelMeasure(value, measure::kVariance);
  std::vector<Probe> probes;
  for (const Box &box : power.size() == 0 ? std::vector<Box>() : partsOf(value)) {
    double energy =
        (box.shape.empty() ? power[0] : power.segment(box.origin.back(), box.shape.back()).mean()) *
        static_cast<double>(product(box.shape));
    if (energy > 1e-30)
      probes.push_back({box, static_cast<float>(1 / std::sqrt(energy))});
  }
  return probes;
}

void addProbe(const Probe &probe, const Tensor &gradient, std::mt19937 &random) {
  Tensor part = gradient.slice(probe.box).clone();
  for (float &value : part.values<float>())
    value += random() % 2 == 0 ? probe.size : -probe.size;
  gradient.slice(probe.box).assign(part);
}

struct Sums {
  Eigen::ArrayXd sensitivity;
  Eigen::ArrayXd exposure;

  /// A value within a step of zero is off by no more than its own size.
  static Sums of(Value value, const Tensor &values, const Tensor &gradient) {
    int64_t channels = values.channels();
    Eigen::ArrayXf widths =
        (channelMeasure(value, measure::kHigh) - channelMeasure(value, measure::kLow))
            .cast<float>();
    if (widths.size() == 0)
      widths.setConstant(channels,
                         static_cast<float>(annotatedRange(value).value_or(Range()).width()));
    Eigen::ArrayXf perNoise = 12 * (255 / widths.max(1e-15F)).square();
    Eigen::ArrayXf all = Eigen::ArrayXf::Zero(channels);
    Eigen::ArrayXf exposed = all;
    for (int64_t first = 0; first < values.size(); first += channels) {
      auto squares = arrayOf(gradient).segment(first, channels).square();
      all += squares;
      exposed += squares * (arrayOf(values).segment(first, channels).square() * perNoise).min(1.0F);
    }
    return {all.isFinite().select(all, 0).cast<double>(),
            exposed.isFinite().select(exposed, 0).cast<double>()};
  }
};

void measureOn(func::FuncOp function, const Samples &samples, const Progress &progress) {
  DenseMap<Value, std::vector<Probe>> probes;
  for (Value value : judgedValues(function))
    probes[value] = probesOf(value);
  Gradients gradients(function);
  std::vector<DenseMap<Value, Sums>> latest(threadCount());
  DenseMap<Value, Sums> totals;
  auto work = [&](int64_t sample, int worker) {
    std::mt19937 random(sample);
    gradients.run(samples.load(sample),
                  [&](Value value, const Tensor &values, const Tensor &gradient) {
                    for (const Probe &probe : probes.lookup(value))
                      addProbe(probe, gradient, random);
                    if (choosesEncoding(value) || value.getDefiningOp<ConvOp>())
                      latest[worker][value] = Sums::of(value, values, gradient);
                  });
  };
  parallelForOrdered(samples.size(), work, [&](int64_t sample, int worker) {
    for (const auto &[value, sums] : latest[worker])
      if (auto [total, isFirst] = totals.try_emplace(value, sums); !isFirst) {
        total->second.sensitivity += sums.sensitivity;
        total->second.exposure += sums.exposure;
      }
    if (progress)
      progress("Weighing noise", sample + 1, samples.size());
  });
  for (Value value : valuesOf(function))
    if (auto total = totals.find(value); total != totals.end()) {
      setChannelMeasure(value, measure::kSensitivity, total->second.sensitivity / samples.size());
      if (choosesEncoding(value))
        setChannelMeasure(value, measure::kExposure, total->second.exposure / samples.size());
    }
}

struct MeasureSensitivity : impl::MeasureSensitivityBase<MeasureSensitivity> {
  using MeasureSensitivityBase::MeasureSensitivityBase;

  void runOnOperation() override {
    auto measure = [&] {
      std::optional<SampleFiles> files;
      if (!given)
        files.emplace(SampleFiles::Options{samples.getValue()}, inputPorts(getOperation()));
      measureOn(getOperation(), files ? *files : *given, progress);
    };
    if (failed(reportingErrors(getOperation(), measure)))
      signalPassFailure();
  }

  const Samples *given = nullptr;
  Progress progress;
};

} // namespace

std::unique_ptr<Pass> createMeasureSensitivity(const Samples &samples, Progress progress) {
  auto pass = std::make_unique<MeasureSensitivity>();
  pass->given = &samples;
  pass->progress = std::move(progress);
  return pass;
}

std::vector<NoiseSource> noiseSourcesOf(func::FuncOp function) {
  std::vector<NoiseSource> sources;
  for (const ChannelGroup &group : channelGroupsOf(function)) {
    std::vector<int> bits = weightBitsOf(group);
    Scaling scaling = quietest(scalingsOf(group, group.bits), bits);
    sources.push_back({group.members.back().value, scaling.valueNoise});
    for (auto [reader, noise, own] : llvm::zip(group.readers, scaling.weightNoise, bits))
      sources.push_back({reader.conv->getResult(0), Scaling{.weightNoise = {noise}}.noise(own)});
  }
  double total = 1e-300;
  for (const NoiseSource &source : sources)
    total += source.share;
  for (NoiseSource &source : sources)
    source.share /= total;
  std::ranges::stable_sort(sources, std::greater(), &NoiseSource::share);
  return sources;
}

} // namespace dx
