#pragma once

#include "codegen/schedule/problem.h"
#include "dialects/npu/types.h"

namespace dx {

/// Says in which buffer each value of an integer function lies. Views share their operand's, and
/// the parts of a concatenation are written straight into the whole.
class Storage {
public:
  /// What the IR needs of a buffer.
  struct Origin {
    mlir::Location location;
    /// Set for a constant.
    mlir::ElementsAttr value;
  };

  Storage(mlir::func::FuncOp function, const Machine &machine);

  llvm::ArrayRef<Buffer> buffers() const { return buffers_; }
  const Origin &originOf(size_t buffer) const { return origins_[buffer]; }

  /// Where a value lies, or is to be written.
  Placement of(mlir::Value value);
  void assign(mlir::Value value, Placement placement) { placements_[value] = std::move(placement); }
  /// A new dense buffer.
  Placement add(DType type, DimsRef shape, Origin origin);
  void keepInDram(size_t buffer) { buffers_[buffer].livesInDram = true; }

private:
  std::optional<Placement> placeInConcat(mlir::Value value);
  /// The place of `value`, whose elements come in a concatenation from the operand `use` on.
  std::optional<Placement> placeFrom(mlir::OpOperand &use, mlir::Value value);

  const Machine &machine_;
  std::vector<Buffer> buffers_;
  std::vector<Origin> origins_;
  llvm::DenseMap<mlir::Value, Placement> placements_;
  /// For each op, how many that compute come before it.
  llvm::DenseMap<mlir::Operation *, int64_t> positions_;
};

} // namespace dx
