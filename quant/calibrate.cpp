#include "dialects/diagnostics.h"
#include "interpreter/interpreter.h"
#include "quant/encodings.h"
#include "quant/masks.h"
#include "quant/output_parts.h"
#include "quant/passes.h"
#include "support/parallel.h"

using namespace mlir;

namespace dx {

#define GEN_PASS_DEF_CALIBRATE
#include "quant/passes.h.inc"

namespace {

/// Inputs in use go further than samples do, and 16 bits have steps to spare.
constexpr double kRoom = 1.5;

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
  Calibration(func::FuncOp function, RangeMethod method)
      : interpreter_(function), masks_(function) {
    for (Value value : npu::valuesOf(function)) {
      if (!needsRange(value))
        continue;
      // Wide types round so finely that clipping can only lose.
      bool whole = npu::isAccumulator(value) || npu::bitsOf(value) > 8 ||
                   hasExtremesPicked(value) || masks_.sideOf(value) != 0;
      indices_[value] = tracked_.size();
      tracked_.push_back({value, whole ? RangeMethod::MinMax : method, masks_.sideOf(value)});
    }
  }

  /// Each thread runs whole samples. Their observations are added in order, whatever the threads.
  void observe(const Samples &samples, const Progress &progress) {
    struct Worker {
      Interpreter::Workspace workspace;
      std::vector<Observation> observations;
    };
    std::vector<Worker> workers(threadCount(), {{}, std::vector<Observation>(tracked_.size())});
    auto work = [&](int64_t sample, int index) {
      Worker &worker = workers[index];
      auto observer = [&](Value value, const Tensor &tensor) {
        if (auto found = indices_.find(value); found != indices_.end()) {
          const Tracked &tracked = tracked_[found->second];
          worker.observations[found->second] =
              Observation::of(tensor, tracked.method, tracked.maskedSide);
        }
      };
      interpreter_.run(samples.load(sample), worker.workspace, observer);
    };
    parallelForOrdered(samples.size(), work, [&](int64_t sample, int index) {
      for (auto [tracked, observation] : llvm::zip(tracked_, workers[index].observations)) {
        tracked.finite &= observation.finite && !observation.hidesMask;
        if (!guardOf(tracked.value))
          concerning(describeNode(tracked.value.getLoc()),
                     [&] { check(observation, samples, sample); });
        tracked.statistics.add(observation);
      }
      if (progress)
        progress("Calibrating", sample + 1, samples.size());
    });
  }

  void setRanges() const {
    std::vector<Range> ranges(tracked_.size());
    parallelFor(std::ssize(tracked_), [&](int64_t i, int) {
      ranges[i] = tracked_[i].statistics.choose(tracked_[i].method, /*bits=*/8);
    });
    // Backwards, so that a select has its range before the values that it guards.
    for (auto [tracked, range] : llvm::reverse(llvm::zip_equal(tracked_, ranges))) {
      if (!tracked.finite)
        range = knownRange(guardOf(tracked.value));
      Range seen = npu::bitsOf(tracked.value) == 16
                       ? range.with({range.low * kRoom, range.high * kRoom})
                       : range;
      npu::setRange(tracked.value, seen.low, seen.high);
    }
    for (const Tracked &tracked : tracked_)
      if (auto select = tracked.value.getDefiningOp<npu::SelectOp>())
        coverChoices(select);
    masks_.makeRoom();
  }

private:
  struct Tracked {
    Value value;
    RangeMethod method;
    int maskedSide;
    bool finite = true;
    Statistics statistics;
  };

  Interpreter interpreter_;
  Masks masks_;
  std::vector<Tracked> tracked_;
  DenseMap<Value, size_t> indices_;
};

struct Calibrate : impl::CalibrateBase<Calibrate> {
  using CalibrateBase::CalibrateBase;

  void runOnOperation() override {
    auto calibrate = [&] {
      std::optional<SampleFiles> files;
      if (!given)
        files.emplace(SampleFiles::Options{samples.getValue()}, npu::inputPorts(getOperation()));
      Calibration calibration(getOperation(), parseRangeMethod(method));
      calibration.observe(files ? *files : *given, progress);
      calibration.setRanges();
      separateOutputParts(getOperation());
    };
    if (failed(reportingErrors(getOperation(), calibrate)))
      signalPassFailure();
  }

  const Samples *given = nullptr;
  Progress progress;
};

} // namespace

bool needsSamples(func::FuncOp function) {
  return llvm::any_of(npu::valuesOf(function), needsRange);
}

std::unique_ptr<Pass> createCalibrate(CalibrateOptions options, const Samples &samples,
                                      Progress progress) {
  auto pass = std::make_unique<Calibrate>(std::move(options));
  pass->given = &samples;
  pass->progress = std::move(progress);
  return pass;
}

} // namespace dx
