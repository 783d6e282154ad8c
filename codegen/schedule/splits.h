#pragma once

#include "codegen/schedule/stripes.h"

namespace dx {

/// For each layer, how the cores share it: for the fewest cycles of arithmetic, and of passing
/// tensors between their SRAMs.
///
/// Weights that every core holds leave less room to load ahead. So a split by rows also counts the
/// time that its weights take to load, times `weightPrice`.
std::vector<Split> chooseSplits(const Problem &problem, double weightPrice);

} // namespace dx
