#pragma once

#include "dialects/npu/annotations.h"

#include "llvm/ADT/MapVector.h"

namespace dx {

/// The values that a mask may pass through, on its way to a softmax or a maximum. A mask is as low
/// as minus infinity, and would take their whole range. But a softmax cannot tell a logit a little
/// below the others from one far below. So their ranges leave masked values out, and get room for
/// those to saturate in.
class Masks {
public:
  explicit Masks(mlir::func::FuncOp function);

  /// -1 if the value's masked entries are very low, 1 if they are very high because it is to be
  /// subtracted, and 0 if it can have none.
  int sideOf(mlir::Value value) const { return sides_.lookup(value); }

  /// Widens the calibrated ranges, also where no sample had anything masked.
  void makeRoom() const;

private:
  /// Each before those that it is computed from.
  llvm::MapVector<mlir::Value, int> sides_;
};

} // namespace dx
