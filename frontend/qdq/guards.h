#pragma once

#include <onnx/onnx_pb.h>

namespace dx::qdq {

/// ONNX Runtime fuses an op with the DequantizeLinear and QuantizeLinear around it without looking
/// at their scales, and its integer kernels then refuse an activation that has several. This keeps
/// such nodes apart with a Sum of one tensor, which it does not remove as it would an Identity.
void guardAgainstFusion(onnx::GraphProto &graph);

} // namespace dx::qdq
