#pragma once

#include "runtime/samples.h"
#include "support/progress.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dx {

class ScalingCache;

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "quant/passes.h.inc"

/// Whether any range is still to be found on samples.
bool needsSamples(mlir::func::FuncOp function);

/// Is given the float outputs of each sample, in order.
using OutputSink = std::function<void(int64_t sample, llvm::ArrayRef<Tensor> outputs)>;

/// Calibrates on `samples`, which must outlive the pass, in place of the option's.
std::unique_ptr<mlir::Pass> createCalibrate(CalibrateOptions options, const Samples &samples,
                                            Progress progress, OutputSink sink);

std::unique_ptr<mlir::Pass> createMeasureSensitivity(const Samples &samples, Progress progress);

/// These take their scalings from `cache`, which must outlive them.
std::unique_ptr<mlir::Pass> createPromote(PromoteOptions options, ScalingCache &cache);
std::unique_ptr<mlir::Pass> createScaleChannels(ScalingCache &cache);

/// Teaches the ops of `npu` to quantize themselves.
void registerQuantization(mlir::DialectRegistry &registry);

} // namespace dx
