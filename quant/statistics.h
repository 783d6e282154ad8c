// What calibration remembers of a tensor, and the range that each method draws from it.
#pragma once

#include "kernels/real.h"
#include "quant/range.h"
#include "support/tensor.h"

#include <map>

namespace dx {

enum class RangeMethod : uint8_t { MinMax, Ema, Mse };

const std::map<std::string, RangeMethod> &rangeMethods();
/// Throws, with the choices, if `name` is none.
RangeMethod parseRangeMethod(const std::string &name);

/// One tensor of one sample.
struct Observation {
  Range range;
  bool finite = true;
  /// Its range is that of a mask, beside which its other values would be lost.
  bool hidesMask = false;
  /// Bins by a float's leading bits. They need no range beforehand, and so one pass is enough.
  std::vector<std::pair<uint16_t, int64_t>> histogram;

  /// Masked values do not count on `maskedSide`, -1 or 1, if there are any others.
  static Observation of(const Tensor &tensor, kernels::real::Extremes extremes, int maskedSide);
  void countValues(const Tensor &tensor);
};

class Statistics {
public:
  /// Samples must come in their order, on which a moving average depends.
  void add(const Observation &observation);
  /// For 8 bits. Mse needs histograms.
  Range choose(RangeMethod method) const;
  /// The range with the least squared error, searched from `start`. Clipping counts `clipWeight`
  /// times.
  Range search(Range start, double clipWeight) const;

private:
  double squaredError(Range range, double clipWeight) const;

  int64_t samples_ = 0;
  Range extremes_;
  Range average_;
  std::map<uint16_t, int64_t> histogram_;
};

} // namespace dx
