// ONNX's element types, by their numbers in TensorProto.DataType, and the DTypes that stand for
// them.
#pragma once

#include "support/tensor.h"

namespace dx {

/// Whether the functions below take the type. Strings and numbers of under 8 bits are among the
/// rest.
bool hasDType(int type);

/// The nearest DType: f32 for any real type, and a wider signed one for most unsigned types.
DType dtypeOfOnnx(int type);
/// The ONNX type that holds exactly `type`.
int onnxTypeOf(DType type);

/// A copy of `bytes`, which are the elements of a tensor of an ONNX type, in its nearest DType.
Tensor fromOnnxBytes(int type, DimsRef shape, std::string_view bytes);
std::string toOnnxBytes(int type, const Tensor &tensor);
int64_t onnxElementBytes(int type);

} // namespace dx
