#pragma once

#include "dialects/npu/annotations.h"

#include "llvm/ADT/SetVector.h"

namespace dx {

/// The values that a softmax's mask may pass through. A mask is as low as minus infinity, and would
/// take their whole range. But a softmax cannot tell a logit a little below the others from one far
/// below. So their ranges leave masked values out, and get room for those to saturate in.
class Masks {
public:
  explicit Masks(mlir::func::FuncOp function);

  bool reach(mlir::Value value) const { return values_.contains(value); }

  /// Lowers the calibrated ranges, also where no sample had anything masked.
  void makeRoom() const;

private:
  /// Each before those that it is computed from.
  llvm::SetVector<mlir::Value> values_;
};

} // namespace dx
