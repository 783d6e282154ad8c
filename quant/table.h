#pragma once

#include "quant/statistics.h"
#include "support/formula.h"

namespace dx {

/// A function as the NPU looks it up. On each side, `real = integer * unit + centre`.
struct Table {
  Tensor knots;
  double inputUnit;
  double inputCentre;
  double outputUnit;
  double outputCentre;
};

/// The `arguments`, less any ends on which the function changes by no more than `tolerance` once it
/// is kept within `results`.
Range changingDomain(const Formula &function, Range arguments, Range results, double tolerance);

/// Spends the knots on the `arguments` at which the function still changes by `tolerance`, and
/// their bits on the `results` that can be stored. Its output has at least `leastUnit`.
Table tabulate(const Formula &function, Range arguments, Range results, double tolerance,
               double leastUnit = 0);

/// Whether its table is far off near zero, where functions have their detail, for results that are
/// stored in steps of `step`.
bool isTooCoarse(const Formula &function, Range arguments, Range results, double step);

} // namespace dx
