#pragma once

#include "frontend/qdq/profile.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <onnx/onnx_pb.h>

namespace dx {

/// A serialized ONNX model that computes what `integer` does, as float ops between QuantizeLinear
/// and DequantizeLinear. `real` is the function that it was quantized from. Neither knows a port's
/// very type, such as float16, or the rank of an open shape, so those come from `original`.
std::string exportQdq(mlir::func::FuncOp real, mlir::func::FuncOp integer, QdqProfile profile,
                      const onnx::GraphProto &original);

} // namespace dx
