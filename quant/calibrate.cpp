#include "dialects/diagnostics.h"
#include "interpreter/interpreter.h"
#include "quant/channel_groups.h"
#include "quant/correlations.h"
#include "quant/encodings.h"
#include "quant/masks.h"
#include "quant/pass_samples.h"
#include "quant/passes.h"
#include "quant/sample_warnings.h"
#include "quant/signals.h"
#include "quant/tracked.h"
#include "support/parallel.h"

using namespace mlir;

namespace dx {

#define GEN_PASS_DEF_CALIBRATE
#include "quant/passes.h.inc"

namespace {

/// Whether whole numbers of 32 bits meet reals, and so may have to be stored in fewer bits.
bool meetsReals(Value value) {
  return llvm::any_of(value.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<func::ReturnOp, npu::HostOp, npu::FilterOp>(user) ||
        (isa<npu::GatherOp>(user) && use.getOperandNumber() == 1))
      return false;
    if (auto binary = dyn_cast<npu::BinaryOp>(user); binary && isComparison(binary.getCombine()))
      return !llvm::any_of(user->getOperands(), [](Value side) {
        return npu::constantOf(side) && isWhole(npu::constantOf(side));
      });
    return npu::onlyPicks(user) ? meetsReals(user->getResult(0))
                                : !npu::fixedEncodingOf(user->getResult(0));
  });
}

bool needsRange(Value value) {
  if (npu::rangeOf(value))
    return false;
  if (npu::fixedEncodingOf(value))
    return npu::bitsOf(value) == 32 && meetsReals(value);
  if (!npu::isAccumulator(value))
    return choosesEncoding(value);
  // Accumulators have their own scales. Their range only says where a table's knots are needed.
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    auto stage = dyn_cast<npu::PointwiseOp>(user);
    return stage && !stage.getFunction().asClamp();
  });
}

/// Whether a result is one of the value's extremes, as in a softmax. Those are rare and yet decide,
/// so the value is never clipped.
bool hasExtremesPicked(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    if (auto reduce = dyn_cast<npu::ReduceOp>(user))
      return !reduce.accumulates();
    return isa<npu::ViewOp, npu::ConcatOp, npu::PoolOp>(user) &&
           !npu::isAccumulator(user->getResult(0)) && hasExtremesPicked(user->getResult(0));
  });
}

/// The select that alone reads a value, and may pass over it where it is not finite.
npu::SelectOp guardOf(Value value) {
  return value.hasOneUse() ? dyn_cast<npu::SelectOp>(*value.user_begin()) : nullptr;
}

/// The samples may never take one of the choices. A computed condition may be there to keep a
/// choice's wild values out, so then only constants count.
void coverChoices(npu::SelectOp op) {
  Range range = knownRange(op);
  for (Value choice : {op.getOnTrue(), op.getOnFalse()})
    if (npu::constantOf(choice) || npu::comesFromHost(npu::originOf(op.getCondition())))
      if (Range own = knownRange(choice); own.magnitude() < -npu::kMasked)
        range = range.with(own);
  npu::setRange(op, range.low, range.high);
}

void check(const Observation &observation, const Samples &samples, int64_t sample) {
  auto refusal = [&](const char *cause, const char *fix) {
    return Error("cannot choose an integer range",
                 std::format("for sample '{}' {}", samples.name(sample), cause), fix);
  };
  if (observation.hidesMask)
    throw refusal("its result holds both a mask and ordinary values, and not only a softmax or a "
                  "maximum reads them",
                  "mask with a small number such as -50, or stop before the mask with "
                  "--compile_output_nodes");
  if (!observation.finite)
    throw refusal("its result is infinite or not a number",
                  "check the preprocessing and the weights, or remove that sample");
}

class Calibration {
public:
  Calibration(func::FuncOp function, const CalibrateOptions &options, const Samples &samples)
      : options_(options), method_(parseRangeMethod(options.method)), samples_(samples),
        interpreter_(function), signals_(function) {
    Masks masks(function);
    DenseMap<Value, Freedom> freedoms = freedomsOf(function);

    for (Value value : npu::valuesOf(function))
      if (!value.getDefiningOp<npu::ConstantOp>())
        track({value, needsRange(value), masks.sideOf(value)}, freedoms.at(value));
    DenseSet<Operation *> sharing = sharingWeights(function);
    for (auto conv : function.getOps<npu::ConvOp>())
      if (options.correlations && indices_.contains(conv.getInput()) && !sharing.contains(conv))
        correlations_[conv] = std::make_unique<Correlations>(conv, samples.size());
  }

  void observe(const Progress &progress, const OutputSink &sink) {
    std::vector<Worker> workers(threadCount());
    for (Worker &worker : workers)
      worker.observations.resize(tracked_.size());
    int64_t batch = batchSize();
    for (const auto &[conv, correlations] : correlations_)
      correlations->setBatch(batch);
    for (int64_t first = 0; first < samples_.size(); first += batch) {
      int64_t count = std::min(batch, samples_.size() - first);
      // Each thread runs whole samples. They are added in order, whatever the threads.
      parallelForOrdered(
          count, [&](int64_t i, int worker) { run(first + i, workers[worker]); },
          [&](int64_t i, int worker) {
            add(first + i, workers[worker]);
            if (sink)
              sink(first + i, workers[worker].outputs);
            if (progress)
              progress("Calibrating", first + i + 1, samples_.size());
          });
      parallelFor(std::ssize(correlations_),
                  [&](int64_t i, int) { correlations_.begin()[i].second->finishBatch(count); });
    }
  }

  void setRanges() const {
    std::vector<Range> ranges(tracked_.size());
    parallelFor(std::ssize(tracked_),
                [&](int64_t i, int) { ranges[i] = tracked_[i].range(method_, options_.refine); });
    // Backwards, so that a select has its range before the values that it guards.
    for (auto [tracked, range] : llvm::reverse(llvm::zip_equal(tracked_, ranges)))
      if (tracked.needsRange)
        setChannelRanges(tracked.value,
                         tracked.finite ? range : knownRange(guardOf(tracked.value)));
    for (const Tracked &tracked : tracked_) {
      auto select = tracked.value.getDefiningOp<npu::SelectOp>();
      if (select && tracked.needsRange)
        coverChoices(select);
      tracked.setMeasures(options_.channels && !select, samples_.size());
      warnOfFlatInput(tracked.value, tracked.flatSamples, samples_.size());
    }
    if (options_.moments)
      signals_.setMeasures();
  }

  void setCorrelations() {
    auto inputOf = [&](Operation *conv) -> const Tracked & {
      return tracked_[indices_.at(conv->getOperand(0))];
    };
    correlations_.remove_if([&](const auto &entry) { return !inputOf(entry.first).moments; });
    parallelFor(std::ssize(correlations_), [&](int64_t i, int) {
      auto &[conv, correlations] = correlations_.begin()[i];
      if (const auto &moments = inputOf(conv).moments)
        correlations->finish(moments->first.variance(), moments->first.mean());
    });
    for (const auto &[conv, correlations] : correlations_)
      correlations->setMeasures();
  }

private:
  struct Worker {
    Interpreter::Workspace workspace;
    std::vector<Tracked::Sample> observations;
    Signals::Sample signals;
    std::vector<Tensor> outputs;
  };

  /// As many samples as keep the threads busy, unless their windows would take much memory.
  int64_t batchSize() const {
    constexpr int64_t mostBytes = 256 << 20;
    int64_t bytes = 0;
    for (const auto &[conv, correlations] : correlations_)
      bytes += correlations->bytesPerSample();
    return bytes == 0 ? samples_.size() : std::clamp<int64_t>(mostBytes / bytes / 4 * 4, 4, 16);
  }

  void track(Tracked tracked, Freedom freedom) {
    Value value = tracked.value;
    bool isStored = tracked.needsRange && !npu::isAccumulator(value);
    bool isRead = llvm::any_of(value.getUsers(), llvm::IsaPred<npu::ConvOp>);
    if (options_.moments && tracked.maskedSide == 0 && (isStored || isRead)) {
      int64_t size = product(npu::shapeOf(value));
      tracked.moments.emplace(ChannelStatistics(size / npu::channelsOf(value)),
                              ChannelStatistics(size));
    }
    if (!tracked.needsRange && !tracked.moments)
      return;
    // Wide types round so finely that clipping can only lose.
    tracked.mayClip =
        isStored && npu::bitsOf(value) == 8 && !hasExtremesPicked(value) && tracked.maskedSide == 0;
    bool hasOneRange = !options_.channels || freedom == Freedom::Nothing;
    tracked.hasHistogram =
        tracked.mayClip && hasOneRange && (options_.refine || method_ == RangeMethod::Mse);
    tracked.seeksBackdrop = tracked.mayClip && !hasOneRange;
    indices_[value] = tracked_.size();
    tracked_.push_back(std::move(tracked));
  }

  void run(int64_t sample, Worker &worker) const {
    worker.outputs = interpreter_.run(
        samples_.load(sample), worker.workspace, [&](Value value, const Tensor &tensor) {
          if (auto found = indices_.find(value); found != indices_.end())
            worker.observations[found->second] = tracked_[found->second].observe(tensor);
          signals_.observe(value, tensor, worker.signals);
          for (Operation *user : value.getUsers())
            if (const auto *found = correlations_.find(user); found != correlations_.end())
              found->second->observe(sample, tensor);
        });
  }

  void add(int64_t sample, const Worker &worker) {
    for (auto [tracked, observation] : llvm::zip(tracked_, worker.observations)) {
      if (tracked.needsRange && !guardOf(tracked.value))
        concerning(describeNode(tracked.value.getLoc()),
                   [&] { check(observation.whole, samples_, sample); });
      tracked.add(observation);
    }
    signals_.add(worker.signals);
  }

  CalibrateOptions options_;
  RangeMethod method_;
  const Samples &samples_;
  Interpreter interpreter_;
  Signals signals_;
  std::vector<Tracked> tracked_;
  DenseMap<Value, size_t> indices_;
  llvm::MapVector<Operation *, std::unique_ptr<Correlations>> correlations_;
};

struct Calibrate : impl::CalibrateBase<Calibrate> {
  using CalibrateBase::CalibrateBase;

  void runOnOperation() override {
    auto calibrate = [&] {
      PassSamples inputs(given, samples, getOperation());
      Calibration calibration(getOperation(), {"", method, moments, refine, channels, correlations},
                              *inputs);
      calibration.observe(progress, sink);
      calibration.setRanges();
      calibration.setCorrelations();
      warnOfDeadValues(getOperation());
    };

    if (failed(reportingErrors(getOperation(), calibrate)))
      signalPassFailure();
  }

  const Samples *given = nullptr;
  Progress progress;
  OutputSink sink;
};

} // namespace

bool needsSamples(func::FuncOp function) {
  return llvm::any_of(npu::valuesOf(function), needsRange);
}

std::unique_ptr<Pass> createCalibrate(CalibrateOptions options, const Samples &samples,
                                      Progress progress, OutputSink sink) {
  auto pass = std::make_unique<Calibrate>(std::move(options));
  pass->given = &samples;
  pass->progress = std::move(progress);
  pass->sink = std::move(sink);
  return pass;
}

} // namespace dx
