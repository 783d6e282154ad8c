// If the outputs' gradient is random signs, the mean square of a value's gradient is the noise that
// the outputs get from unit noise in that value. So one backward pass scores every tensor at once.
#include "quant/sensitivity.h"

#include "dialects/diagnostics.h"
#include "dialects/npu/types.h"
#include "interpreter/gradients.h"
#include "quant/encodings.h"
#include "quant/measures.h"
#include "quant/noise.h"
#include "quant/pass_samples.h"
#include "quant/passes.h"
#include "quant/signals.h"
#include "support/error.h"
#include "support/parallel.h"

#include "llvm/ADT/MapVector.h"

#include <random>

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_MEASURESENSITIVITY
#include "quant/passes.h.inc"

namespace {

/// A part of a judged value, and the root of its mean energy.
struct Probe {
  Box box;
  double signal = 0;

  /// Of a size that makes the part's noise a share of its signal.
  void addTo(const Tensor &gradient, std::mt19937 &random) const {
    float size = signal > 1e-15 ? static_cast<float>(1 / signal) : 0;
    Tensor part = gradient.slice(box).clone();
    for (float &value : part.values<float>())
      value += random() % 2 == 0 ? size : -size;
    gradient.slice(box).assign(part);
  }
};

using Probes = DenseMap<Value, std::vector<Probe>>;

Probes probesOf(func::FuncOp function) {
  Probes probes;
  for (const auto &[value, boxes] : judgedPartsOf(function)) {
    Eigen::ArrayXd signals = channelMeasure(value, measure::kSignal);
    if (signals.size() != std::ssize(boxes))
      throw Error("the size of an output is not measured", "",
                  "run npu-calibrate first, with moments");
    for (auto [box, signal] : llvm::zip(boxes, signals))
      probes[value].push_back({box, signal});
  }
  return probes;
}

Eigen::ArrayXd widthsOf(Value value) {
  Eigen::ArrayXd widths =
      channelMeasure(value, measure::kHigh) - channelMeasure(value, measure::kLow);
  return widths.size() > 0
             ? widths
             : Eigen::ArrayXd::Constant(channelsOf(value),
                                        annotatedRange(value).value_or(Range()).width());
}

struct Sums {
  Eigen::ArrayXd sensitivity;
  Eigen::ArrayXd exposure;

  /// A value within a step of zero is off by no more than its own size.
  static Sums of(Value value, const Tensor &values, const Tensor &gradient) {
    int64_t channels = values.channels();
    Eigen::ArrayXf perNoise = 12 * (255 / widthsOf(value).cast<float>().max(1e-15F)).square();
    Eigen::ArrayXf all = Eigen::ArrayXf::Zero(channels);
    Eigen::ArrayXf exposed = all;
    bool isStored = choosesEncoding(value);
    for (int64_t first = 0; first < values.size(); first += channels) {
      auto squares = arrayOf(gradient).segment(first, channels).square();
      all += squares;
      if (isStored)
        exposed +=
            squares * (arrayOf(values).segment(first, channels).square() * perNoise).min(1.0F);
    }
    return {all.isFinite().select(all, 0).cast<double>(),
            exposed.isFinite().select(exposed, 0).cast<double>()};
  }
};

using SampleSums = llvm::MapVector<Value, Sums>;

/// If the tensors of 8 bits leave less noise than this, the outputs are saturated on every sample,
/// as those of a sure classifier are. The samples that it is unsure of will have a more usual
/// noise.
constexpr double kSaturatedNoise = 1e-7;
constexpr double kUsualNoise = 1e-4;

/// What makes up for saturated outputs, or else 1.
double boostFor(ArrayRef<SampleSums> samples) {
  double noise = 0;
  for (const SampleSums &sample : samples)
    for (const auto &[value, sums] : sample)
      if (choosesEncoding(value) && bitsOf(value) == 8)
        noise += (sums.exposure * (widthsOf(value) / UINT8_MAX).square()).sum() / 12;
  noise /= static_cast<double>(samples.size());
  return noise > 0 && noise < kSaturatedNoise ? kUsualNoise / noise : 1;
}

/// After a softmax or a sigmoid, one sample's gradients may dwarf all the others'. They would then
/// stand for its luck, so the samples are made to count more alike. Their total stays.
Eigen::ArrayXd weightsOf(ArrayRef<SampleSums> samples) {
  Eigen::ArrayXd noise = Eigen::ArrayXd::Constant(std::ssize(samples), 1e-100);
  for (auto [total, sample] : llvm::zip(noise, samples))
    for (const auto &[value, sums] : sample)
      total += choosesEncoding(value) && bitsOf(value) == 8
                   ? (sums.exposure * widthsOf(value).square()).sum()
                   : 0;
  Eigen::ArrayXd weights = noise.pow(-0.75);
  return weights * noise.mean() / (weights * noise).sum();
}

void measureOn(func::FuncOp function, const Samples &samples, const Progress &progress) {
  Gradients gradients(function);
  Probes probes = probesOf(function);
  std::vector<SampleSums> all(samples.size());
  auto work = [&](int64_t sample, int) {
    std::mt19937 random(sample);
    gradients.run(samples.load(sample),
                  [&](Value value, const Tensor &values, const Tensor &gradient) {
                    for (const Probe &probe : probes.lookup(value))
                      probe.addTo(gradient, random);
                    if (choosesEncoding(value) || value.getDefiningOp<ConvOp>())
                      all[sample][value] = Sums::of(value, values, gradient);
                  });
  };
  parallelForOrdered(samples.size(), work, [&](int64_t sample, int) {
    if (progress)
      progress("Weighing noise", sample + 1, samples.size());
  });
  Eigen::ArrayXd weights = weightsOf(all) * boostFor(all);
  for (Value value : llvm::make_first_range(all[0])) {
    auto meanOf = [&](Eigen::ArrayXd Sums::*list) {
      Eigen::ArrayXd total = Eigen::ArrayXd::Zero(channelsOf(value));
      for (auto [sample, weight] : llvm::zip(all, weights))
        total += weight * (sample[value].*list);
      return total;
    };
    setChannelMeasure(value, measure::kSensitivity, meanOf(&Sums::sensitivity));
    if (choosesEncoding(value))
      setChannelMeasure(value, measure::kExposure, meanOf(&Sums::exposure));
  }
}

struct MeasureSensitivity : impl::MeasureSensitivityBase<MeasureSensitivity> {
  using MeasureSensitivityBase::MeasureSensitivityBase;

  void runOnOperation() override {
    auto measure = [&] {
      measureOn(getOperation(), *PassSamples(given, samples, getOperation()), progress);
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

bool hasSensitivities(func::FuncOp function) {
  return llvm::any_of(valuesOf(function), [](Value value) {
    return static_cast<bool>(measureOf(value, measure::kSensitivity));
  });
}

std::vector<NoiseSource> noiseSourcesOf(func::FuncOp function) {
  std::vector<NoiseSource> sources;
  for (const ChannelGroup &group : channelGroupsOf(function)) {
    std::vector<int> bits = weightBitsOf(group);
    Scaling scaling = bestOf(scalingsOf(group, group.bits), bits);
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
