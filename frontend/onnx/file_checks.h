// What a model's file must not do, found before any work is spent on it.
#pragma once

#include "support/files.h"

#include <onnx/onnx_pb.h>

namespace dx {

/// For bytes that did not parse: whether only their nesting was at fault.
bool isNestedTooDeeply(std::string_view bytes);

/// Throws if it would have too many nodes with its functions inlined.
void checkNodeCount(const onnx::ModelProto &model);

/// Throws if a link leads any external data out of the folder of the model, which is at `path`.
void checkExternalData(const onnx::ModelProto &model, const Path &path);

} // namespace dx
