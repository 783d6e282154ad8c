#pragma once

#include <algorithm>

namespace dx {

struct Range {
  double low = 0;
  double high = 0;

  Range with(Range other) const { return {std::min(low, other.low), std::max(high, other.high)}; }
  Range within(Range limits) const {
    return {std::clamp(low, limits.low, limits.high), std::clamp(high, limits.low, limits.high)};
  }
  double width() const { return high - low; }
  double magnitude() const { return std::max(-low, high); }
  bool operator==(const Range &) const = default;
};

} // namespace dx
