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

/// Adds to the gradients of a float op's operands their share of its result's. Those that are not
/// wanted are absent.
using Backward = std::function<void(llvm::ArrayRef<Tensor> operands, const Tensor &result,
                                    const Tensor &gradient, llvm::ArrayRef<Tensor> gradients)>;
} // namespace dx

#include "dialects/npu/dialect.h.inc"
#include "dialects/npu/interfaces.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/npu/attributes.h.inc"
#define GET_OP_CLASSES
#include "dialects/npu/ops.h.inc"

namespace dx::npu {

/// Attributes of a function's arguments and results, for the fields of their ports.
constexpr llvm::StringLiteral kName = "npu.name";
constexpr llvm::StringLiteral kType = "npu.type";
constexpr llvm::StringLiteral kChannelsLast = "npu.channels_last";
constexpr llvm::StringLiteral kOffset = "npu.offset";
/// On a product that does more than the model asks for: the multiply-accumulates that count.
constexpr llvm::StringLiteral kMacs = "npu.macs";
/// The encoding of a tensor type whose values the NPU never sees.
constexpr llvm::StringLiteral kHost = "host";

inline bool isOnHost(mlir::Type type) {
  return llvm::cast<mlir::RankedTensorType>(type).getEncoding() != nullptr;
}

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

/// Whether the value is an input of the model, or a result of a host graph.
inline bool comesFromHost(mlir::Value value) {
  return llvm::isa<mlir::BlockArgument>(value) || value.getDefiningOp<HostOp>();
}

/// Whether the op's result holds only values of its first operand, in their encoding.
bool onlyPicks(mlir::Operation *op);

/// For such an op, the channel of the operand that each channel of the result comes from. Nothing
/// if it mixes them.
std::optional<Dims> sourceChannels(mlir::Operation *op);
/// The value whose elements `value` picks, through any number of such ops.
mlir::Value originOf(mlir::Value value);

/// Makes the function's type that of its arguments and of the values that it returns.
void updateSignature(mlir::func::FuncOp function);

/// The shape that windows give on an image, before any change of channels.
Dims windowedShape(DimsRef image, const Window &window, DimsRef pads);

} // namespace dx::npu
