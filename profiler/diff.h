#pragma once

#include "profiler/json.h"

namespace dx {

/// Compares two profile.json objects, for one frame each. Layers with the same nodes are paired.
/// The others are compared in the smallest groups that share no node.
Json diffOf(const Json &a, const Json &b);

} // namespace dx
