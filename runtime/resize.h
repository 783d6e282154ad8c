#pragma once

#include "support/tensor.h"

#include <nlohmann/json_fwd.hpp>

#include <functional>

namespace dx {

/// The `resize` step with these arguments.
std::function<Tensor(const Tensor &)> resizeStep(const nlohmann::json &arguments);

} // namespace dx
