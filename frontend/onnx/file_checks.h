// What a model's file must not do, found before any work is spent on it.
#pragma once

#include "support/files.h"

#include <onnx/onnx_pb.h>

namespace dx {

/// For bytes that did not parse: whether only their nesting was at fault.
bool isNestedTooDeeply(std::string_view bytes);

/// Throws if it would have too many nodes with its functions inlined.
void checkNodeCount(const onnx::ModelProto &model);

/// The files of external data. Throws if any leads out of the folder of the model, at `path`.
std::vector<Path> externalDataOf(const onnx::ModelProto &model, const Path &path);

} // namespace dx
