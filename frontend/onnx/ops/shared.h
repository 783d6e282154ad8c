// What the converters of one family lend to the others.
#pragma once

#include "frontend/onnx/ops/table.h"

namespace dx {

/// The entries of an axis at constant positions.
mlir::Value take(Node &node, mlir::Value input, size_t axis, DimsRef positions);

/// Whether copies are of a whole axis, as in 1 2 1 2, or of each entry, as in 1 1 2 2.
enum class Repeat : uint8_t { Axis, Entries };
mlir::Value repeated(Node &node, mlir::Value input, DimsRef times, Repeat repeat);

/// Greater or Equal, as booleans.
mlir::Value compare(Node &node, Combine combine, mlir::Value lhs, mlir::Value rhs);
/// Booleans for whether each index, which has size 1 along `axis`, is the position along it.
mlir::Value oneHot(Node &node, mlir::Value indices, size_t axis, int64_t length);

/// `base` to a constant power.
mlir::Value power(Node &node, mlir::Value base, float exponent);

/// The powers of the magnitudes, finely enough for a root of their sum.
mlir::Value powersToAdd(Node &node, mlir::Value input, float exponent);

/// These keep the reduced axes, with size 1.
mlir::Value meanOver(Node &node, mlir::Value input, DimsRef axes);

mlir::Value logSumExp(Node &node, mlir::Value input, DimsRef axes);
mlir::Value argMax(Node &node, mlir::Value input, size_t axis);

mlir::Value logSoftmax(Node &node, mlir::Value input, size_t axis);

/// A part of a softmax that is spelt out.
struct SumOfExponentials {
  npu::PointwiseOp terms;
  Dims axes;

  static std::optional<SumOfExponentials> of(mlir::Value input);
};

/// NumPy's matmul, for operands with at least two axes.
mlir::Value multiply(Node &node, mlir::Value lhs, mlir::Value rhs);
/// A layer on the last axis, with weights of outputs x inputs.
mlir::Value dense(Node &node, mlir::Value input, const Tensor &weights);
/// Sums along an axis: result `i` adds the entries `j` that `adds(i, j)` names.
mlir::Value partialSums(Node &node, mlir::Value input, size_t axis,
                        llvm::function_ref<bool(int64_t, int64_t)> adds);

} // namespace dx
