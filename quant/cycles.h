// Rough cycles before anything is scheduled. They rank promotions, and the driver times the result.
#pragma once

#include "dialects/npu/ops.h"
#include "targets/target.h"

#include "llvm/ADT/SetVector.h"

namespace dx {

/// Adds the ops whose commands write or read a value.
void addLayersAround(mlir::Value value, llvm::SetVector<mlir::Operation *> &layers);

class CycleEstimate {
public:
  /// With `throughput`, each core runs a frame of its own.
  CycleEstimate(mlir::func::FuncOp function, Target target, bool throughput);

  /// What such an op with its output stage adds to a run, if the `wide` values have 16 bits.
  double of(mlir::Operation *layer, const llvm::DenseSet<mlir::Value> &wide) const;

private:
  struct Demand {
    double work;
    double weights;
    /// For activations that cannot stay in SRAM.
    double traffic;
  };

  Demand demandOf(mlir::Operation *layer, const llvm::DenseSet<mlir::Value> &wide) const;

  Target target_;
  /// The cores that share a frame, and the frames in a run.
  double cores_;
  double frames_;
  /// The layers at the end that wait for their weights. Those before them wait for the arithmetic.
  llvm::DenseSet<mlir::Operation *> starved_;
};

} // namespace dx
