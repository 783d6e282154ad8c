// What calibration remembers of a tensor, and the range that each method draws from it.
#pragma once

#include "support/tensor.h"

#include <map>

namespace dx {

enum class RangeMethod : uint8_t { MinMax, Ema, Mse };

const std::map<std::string, RangeMethod> &rangeMethods();
/// Throws, with the choices, if `name` is none.
RangeMethod parseRangeMethod(const std::string &name);

struct Range {
  double low = 0;
  double high = 0;

  Range with(Range other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  double width() const { return high - low; }
  double magnitude() const { return std::max(-low, high); }
};

/// One tensor of one sample.
struct Observation {
  Range range;
  bool finite = true;
  /// Its range is that of a mask, beside which its other values would be lost.
  bool hidesMask = false;
  /// Bins by a float's leading bits. They need no range beforehand, and so one pass is enough.
  std::vector<std::pair<uint16_t, int64_t>> histogram;

  /// Masked values do not count on `maskedSide`, -1 or 1, if there are any others.
  static Observation of(const Tensor &tensor, RangeMethod method, int maskedSide);
};

class Statistics {
public:
  /// Samples must come in their order, on which a moving average depends.
  void add(const Observation &observation);
  Range choose(RangeMethod method, int bits) const;

private:
  double squaredError(Range range, int bits) const;
  Range leastSquaredError(int bits) const;

  int64_t samples_ = 0;
  Range extremes_;
  Range average_;
  std::map<uint16_t, int64_t> histogram_;
};

} // namespace dx
