#include "dialects/diagnostics.h"
#include "quant/copies.h"
#include "quant/cycles.h"
#include "quant/measures.h"
#include "quant/passes.h"

using namespace mlir;
using namespace dx::npu;
using Eigen::ArrayXd;

namespace dx {
#define GEN_PASS_DEF_PLANCOPIES
#include "quant/passes.h.inc"

namespace {

/// Copies compete with 16 bits for the cycles. All of those must buy this share of the noise.
constexpr double kPrice = 0.3;
/// The share of the cycles that copies may take.
constexpr double kMostShare = 0.7;
/// The share of the noise that one copy must take away, even if it is free.
constexpr double kLeastShare = 1e-3;
constexpr double kMostCopies = 8;

ArrayXd exposureOf(Value value) {
  ArrayXd exposure = channelMeasure(value, measure::kExposure);
  return exposure.size() > 0 ? exposure : ArrayXd::Zero(channelsOf(value));
}

/// For each channel, in proportion to what rounding it leaves in the outputs.
ArrayXd noiseOf(Value value) {
  ArrayXd widths =
      channelMeasure(value, measure::kHigh).max(0) - channelMeasure(value, measure::kLow).min(0);
  if (bitsOf(value) > 8 || widths.size() == 0)
    return ArrayXd::Zero(channelsOf(value));
  return exposureOf(value) * widths.square();
}

/// The share of a layer's noise that is left. After the first, the copies differ by their earlier
/// rounding, so their errors only average out.
ArrayXd shareLeft(const ArrayXd &counts, size_t layer) {
  return layer == 0 ? ArrayXd(counts.square().inverse()) : ArrayXd(counts.inverse());
}

class ChainPlan {
public:
  ChainPlan(Chain chain, const CycleEstimate &estimate)
      : chain_(std::move(chain)), estimate_(&estimate) {
    for (auto [conv, stage] : chain_.layers)
      noise_.push_back(noiseOf(stage));
  }

  double noise() const { return noiseWith(ArrayXd::Ones(noise_[0].size())).sum(); }

  /// Takes the copies whose gain most exceeds the price of their cycles, unless 16 bits would do
  /// better. Gives those cycles.
  double choose(double price, double leastGain, double mostCycles) const {
    ArrayXd counts = ArrayXd::Ones(noise_[0].size());
    ArrayXd best = counts;
    double plain = cyclesWith(counts.size());
    double gain = 0;
    DenseSet<Value> wide;
    for (auto [conv, stage] : chain_.layers)
      wide.insert(stage);
    double bestProfit = std::max(noise() - price * (cyclesWith(counts.size(), wide) - plain), 0.0);
    double bestCycles = 0;
    for (int64_t channels = counts.size() + 1;; ++channels) {
      ArrayXd gains = (counts < kMostCopies).select(noiseWith(counts) - noiseWith(counts + 1), 0);
      int64_t channel = 0;
      double cycles = cyclesWith(channels) - plain;
      if (!(gains.maxCoeff(&channel) > leastGain) || cycles > mostCycles)
        break;
      gain += gains[channel];
      ++counts[channel];
      if (double profit = gain - price * cycles; profit > bestProfit)
        std::tie(best, bestProfit, bestCycles) = std::tuple(counts, profit, cycles);
    }
    if (best.maxCoeff() > 1)
      record(best);
    return bestCycles;
  }

private:
  ArrayXd noiseWith(const ArrayXd &counts) const {
    ArrayXd total = ArrayXd::Zero(counts.size());
    for (auto [layer, noise] : llvm::enumerate(noise_))
      total += noise * shareLeft(counts, layer);
    return total;
  }

  /// The estimate reads only shapes, so the chain has them for a moment.
  double cyclesWith(int64_t channels, const DenseSet<Value> &wide = {}) const {
    chain_.setChannels(channels);
    double cycles = 0;
    for (auto [conv, stage] : chain_.layers)
      cycles += estimate_->of(conv, wide);
    for (ConvOp reader : chain_.readers)
      cycles += estimate_->of(reader, wide);
    chain_.setChannels(noise_[0].size());
    return cycles;
  }

  void record(const ArrayXd &counts) const {
    setChannelMeasure(chain_.first(), measure::kCopies, counts);
    size_t layer = 0;
    for (auto [conv, stage] : chain_.layers)
      setChannelMeasure(stage, measure::kExposure, exposureOf(stage) * shareLeft(counts, layer++));
  }

  Chain chain_;
  const CycleEstimate *estimate_;
  /// For each layer.
  std::vector<ArrayXd> noise_;
};

struct PlanCopies : impl::PlanCopiesBase<PlanCopies> {
  using PlanCopiesBase::PlanCopiesBase;

  void plan() {
    CycleEstimate estimate(getOperation(), loadTarget(target), throughput);
    double noise = 0;
    for (Value value : valuesOf(getOperation()))
      noise += value.getDefiningOp<ConcatOp>() ? 0 : noiseOf(value).sum();
    std::vector<ChainPlan> plans;
    for (const Chain &chain : chainsOf(getOperation()))
      plans.emplace_back(chain, estimate);
    std::ranges::stable_sort(plans, std::greater(), &ChainPlan::noise);
    double left = cycles * kMostShare;
    double price = kPrice * noise / std::max<double>(cycles, 1);
    for (const ChainPlan &plan : plans)
      left -= plan.choose(price, kLeastShare * noise, left);
  }

  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] { plan(); })))
      signalPassFailure();
  }
};

} // namespace

bool hasCopiesPlanned(func::FuncOp function) {
  return llvm::any_of(valuesOf(function), [](Value value) {
    return static_cast<bool>(measureOf(value, measure::kCopies));
  });
}

} // namespace dx
