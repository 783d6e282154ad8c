#pragma once

#include "runtime/preprocessing.h"

#include <nlohmann/json_fwd.hpp>

namespace dx {

constexpr int kLargestSide = 32768;

/// A resizing step with these arguments, which may name a mode other than `usualMode`.
PreprocessingStep resizeStep(const nlohmann::json &arguments, const char *usualMode);

} // namespace dx
