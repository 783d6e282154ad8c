#pragma once

#include "dialects/keywords.h"
#include "support/formula.h"
#include "support/tensor.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/Builders.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace dx {

class Lowering;
class Quantizer;

/// Computes an op's result, which is dense and already allocated, from its dense operands.
using Evaluation = std::function<void(llvm::ArrayRef<Tensor> operands, const Tensor &result)>;

} // namespace dx

#include "dialects/npu/dialect.h.inc"
#include "dialects/npu/interfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/npu/attributes.h.inc"
#define GET_OP_CLASSES
#include "dialects/npu/ops.h.inc"

namespace dx::npu {

/// Attributes of a function's arguments and results.
constexpr llvm::StringLiteral kName = "npu.name";
constexpr llvm::StringLiteral kChannelsLast = "npu.channels_last";
/// Attributes of float ops and arguments, for the quantizer.
constexpr llvm::StringLiteral kRange = "npu.range";
constexpr llvm::StringLiteral kBits = "npu.bits";

inline DimsRef shapeOf(mlir::Value value) {
  return llvm::cast<mlir::RankedTensorType>(value.getType()).getShape();
}

inline int64_t channelsOf(mlir::Value value) {
  return shapeOf(value).empty() ? 1 : shapeOf(value).back();
}

/// Whether only an output stage can take the value.
inline bool isAccumulator(mlir::Value value) {
  auto op = value.getDefiningOp<Accumulating>();
  return op && op.accumulates();
}

/// Makes the function's type that of its arguments and of the values that it returns.
void updateSignature(mlir::func::FuncOp function);

/// The shape that windows give on an image, before any change of channels.
Dims windowedShape(DimsRef image, const Window &window, DimsRef pads);

} // namespace dx::npu
