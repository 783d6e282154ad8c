#include "dialects/diagnostics.h"
#include "interpreter/interpreter.h"
#include "quant/encodings.h"
#include "quant/passes.h"
#include "support/parallel.h"

using namespace mlir;

namespace dx {

#define GEN_PASS_DEF_CALIBRATE
#include "quant/passes.h.inc"

namespace {

bool needsRange(Value value) {
  if (rangeOf(value))
    return false;
  if (!npu::isAccumulator(value))
    return isa<BlockArgument>(value) || isa<npu::PointwiseOp, npu::ConcatOp>(value.getDefiningOp());
  // Accumulators have their own scales. Their range only says where a table's knots are needed.
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    auto stage = dyn_cast<npu::PointwiseOp>(user);
    return stage && !stage.getFunction().asClamp();
  });
}

/// Whether the value is only ever moved, on its way to the model's outputs.
bool isOnlyOutput(Value value) {
  return llvm::all_of(value.getUsers(), [](Operation *user) {
    return isa<func::ReturnOp>(user) ||
           (isa<npu::ViewOp, npu::ConcatOp>(user) && isOnlyOutput(user->getResult(0)));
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

class Calibration {
public:
  Calibration(func::FuncOp function, RangeMethod method) : method_(method), interpreter_(function) {
    SmallVector<Value> all(function.getArguments());
    for (Operation &op : function.getOps())
      llvm::append_range(all, op.getResults());
    for (Value value : llvm::make_filter_range(all, needsRange)) {
      indices_[value] = values_.size();
      values_.push_back(value);
    }
    statistics_.resize(values_.size());
  }

  /// Each thread runs whole samples. Their observations are added in order, whatever the threads.
  void observe(const Samples &samples, const Progress &progress) {
    struct Worker {
      Interpreter::Workspace workspace;
      std::vector<Observation> observations;
    };
    std::vector<Worker> workers(threadCount(), {{}, std::vector<Observation>(values_.size())});
    auto work = [&](int64_t sample, int index) {
      Worker &worker = workers[index];
      interpreter_.run(samples.load(sample), worker.workspace,
                       [&](Value value, const Tensor &tensor) {
                         if (auto found = indices_.find(value); found != indices_.end())
                           worker.observations[found->second] = Observation::of(tensor, method_);
                       });
    };
    parallelForOrdered(samples.size(), work, [&](int64_t sample, int index) {
      for (auto [value, statistics, observation] :
           llvm::zip(values_, statistics_, workers[index].observations)) {
        if (!observation.finite)
          throw Error("cannot choose an integer range",
                      std::format("for sample '{}' its result is infinite or not a number",
                                  samples.name(sample)),
                      "check the preprocessing and the weights, or remove that sample")
              .about(describeNode(value.getLoc()));
        statistics.add(observation);
      }
      if (progress)
        progress("Calibrating", sample + 1, samples.size());
    });
  }

  void setRanges() const {
    std::vector<Range> ranges(values_.size());
    for (Value value : values_)
      // Nothing on the NPU reads an output again, so more bits cost only its store.
      if (bitsOf(value) == 8 && isOnlyOutput(value))
        annotate(value, npu::kBits, mlir::Builder(value.getContext()).getI64IntegerAttr(16));
    parallelFor(std::ssize(values_), [&](int64_t i, int) {
      bool whole = npu::isAccumulator(values_[i]) || hasExtremesPicked(values_[i]);
      ranges[i] = statistics_[i].choose(whole ? RangeMethod::MinMax : method_, bitsOf(values_[i]));
    });
    for (auto [value, range] : llvm::zip(values_, ranges)) {
      mlir::Builder builder(value.getContext());
      auto bound = [&](double x) { return builder.getDenseF32ArrayAttr(static_cast<float>(x)); };
      annotate(value, npu::kRange,
               builder.getAttr<npu::RangeAttr>(bound(range.low), bound(range.high)));
    }
  }

private:
  RangeMethod method_;
  Interpreter interpreter_;
  std::vector<Value> values_;
  DenseMap<Value, size_t> indices_;
  std::vector<Statistics> statistics_;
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
    };
    if (failed(reportingErrors(getOperation(), calibrate)))
      signalPassFailure();
  }

  const Samples *given = nullptr;
  Progress progress;
};

} // namespace

std::unique_ptr<Pass> createCalibrate(CalibrateOptions options, const Samples &samples,
                                      Progress progress) {
  auto pass = std::make_unique<Calibrate>(std::move(options));
  pass->given = &samples;
  pass->progress = std::move(progress);
  return pass;
}

} // namespace dx
