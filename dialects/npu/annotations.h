// What the values of a float function say to the quantizer. The attributes stand on the op that
// gives the value, or on the argument.
#pragma once

#include "dialects/npu/types.h"

namespace dx::npu {

constexpr llvm::StringLiteral kRange = "npu.range";
constexpr llvm::StringLiteral kBits = "npu.bits";
/// A `quant` type that the value must have, because it is a whole number, a pixel, or quantized by
/// the model itself.
constexpr llvm::StringLiteral kEncoding = "npu.encoding";
/// What tables and reports call the value. It outlasts quantization.
constexpr llvm::StringLiteral kTensor = "npu.tensor";
/// What was measured on samples: a dictionary of tensors, which quant/measures.h describes.
constexpr llvm::StringLiteral kMeasures = "npu.measures";
/// On a function whose model is quantized already.
constexpr llvm::StringLiteral kQuantized = "npu.quantized";

/// Models mask a logit by adding -10,000 or less, which leaves it below this.
constexpr float kMasked = -9000;

RangeAttr rangeOf(mlir::Value value);
/// 8, unless more are asked for.
int bitsOf(mlir::Value value);
std::optional<Encoding> fixedEncodingOf(mlir::Value value);
/// Whether something is asked of how the value is stored, so that no fusion may remove it.
bool isPinned(mlir::Value value);

void setRange(mlir::Value value, double low, double high);
/// One for each channel.
void setRanges(mlir::Value value, llvm::ArrayRef<float> low, llvm::ArrayRef<float> high);
void setBits(mlir::Value value, int bits);
void fixEncoding(mlir::Value value, const Encoding &encoding);
/// All but its name.
void removeAnnotations(mlir::Value value);

/// Null if nothing was measured.
mlir::DictionaryAttr measuresOf(mlir::Value value);
/// Absent if it was not measured.
Tensor measureOf(mlir::Value value, llvm::StringRef name);
/// An absent tensor removes it.
void setMeasure(mlir::Value value, llvm::StringRef name, const Tensor &tensor);

/// Empty for a constant, and for a value that came after nameTensors.
llvm::StringRef tensorName(mlir::Value value);
/// Names each value after its input or its last ONNX node. Accumulators end in ":sums", and
/// repeated names are numbered, as in "softmax#2".
void nameTensors(mlir::func::FuncOp function);

/// The arguments and the results of all ops, in order, but for those that stay on the host.
llvm::SmallVector<mlir::Value> valuesOf(mlir::func::FuncOp function);

} // namespace dx::npu
