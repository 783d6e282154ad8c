#pragma once

#include "runtime/samples.h"
#include "support/progress.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dx {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "quant/passes.h.inc"

/// Whether any range is still to be found on samples.
bool needsSamples(mlir::func::FuncOp function);

/// Calibrates on `samples`, which must outlive the pass, in place of the option's.
std::unique_ptr<mlir::Pass> createCalibrate(CalibrateOptions options, const Samples &samples,
                                            Progress progress);

std::unique_ptr<mlir::Pass> createMeasureSensitivity(const Samples &samples, Progress progress);

/// Teaches the ops of `npu` to quantize themselves.
void registerQuantization(mlir::DialectRegistry &registry);

} // namespace dx
