#pragma once

#include "dialects/npu/types.h"

namespace dx::qdq {

/// Finds in the integer function what became of the values of the float one.
class Counterparts {
public:
  explicit Counterparts(mlir::func::FuncOp integer);

  /// Nothing for accumulators, constants and values that only the host sees.
  std::optional<npu::Encoding> encodingOf(mlir::Value value) const;
  /// What the integer op reads in this operand's place, if that is quantized. It may be a constant,
  /// or a copy of the value in another encoding.
  mlir::Value operandFor(mlir::OpOperand &operand) const;

private:
  mlir::Value valueFor(mlir::Value value) const;

  mlir::func::FuncOp integer_;
  llvm::StringMap<mlir::Value> byName_;
};

} // namespace dx::qdq
