#pragma once

#include "frontend/onnx/model.h"

namespace dx::qdq {

/// A host graph's model, with its standard ops in another version. Throws if they have none there.
onnx::ModelProto inOpset(OnnxModel model, int opset);

} // namespace dx::qdq
