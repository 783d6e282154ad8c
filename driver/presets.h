// Preprocessing for well-known families of image models, for users with no config.
#pragma once

#include "driver/config.h"
#include "frontend/onnx/cut.h"

namespace dx {

bool isPreset(const std::string &name);

/// The preset's steps as JSON, sized for a model with these inputs.
std::string presetSteps(const std::string &name, llvm::ArrayRef<NamedShape> inputs);

/// The text of a config file that says all that `config` does.
std::string configText(const Config &config);

} // namespace dx
