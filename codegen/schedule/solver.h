#pragma once

#include "codegen/schedule/problem.h"

namespace dx {

/// Orders the layers, splits them among the cores, groups them, and lays their tiles out in time
/// and in SRAM. Throws if a layer fits in no way.
Schedule solve(Problem problem, bool greedy);

} // namespace dx
