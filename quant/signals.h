// The signals against which noise is judged.
#pragma once

#include "dialects/npu/ops.h"

#include "llvm/ADT/MapVector.h"

namespace dx {

/// The values whose noise counts, each with its parts: the outputs, and what host ops and decisions
/// read, since no gradient passes through those.
llvm::MapVector<mlir::Value, std::vector<Box>> judgedPartsOf(mlir::func::FuncOp function);

/// Measures the size of each of those parts.
class Signals {
public:
  /// The energy of each part in one sample.
  using Sample = llvm::DenseMap<mlir::Value, std::vector<double>>;

  explicit Signals(mlir::func::FuncOp function) : parts_(judgedPartsOf(function)) {}

  /// Threads may call it at once. It passes over values that are not judged.
  void observe(mlir::Value value, const Tensor &tensor, Sample &sample) const;
  void add(const Sample &sample);
  void setMeasures() const;

private:
  llvm::MapVector<mlir::Value, std::vector<Box>> parts_;
  Sample totals_;
  int64_t samples_ = 0;
};

} // namespace dx
