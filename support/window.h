#pragma once

#include <array>
#include <cstdint>

namespace dx {

/// How a convolution or a pool slides over rows and columns. Output position `o` and tap `k` meet
/// input position `o * stride + k * dilation - padBefore`. Positions outside the input are padding.
struct Window {
  using Pair = std::array<int64_t, 2>;
  Pair kernel = {1, 1};
  Pair stride = {1, 1};
  Pair dilation = {1, 1};
  Pair padBefore = {0, 0};

  int64_t taps() const { return kernel[0] * kernel[1]; }
  /// The input positions, padding included, that `outputs` positions span along an axis.
  int64_t span(int axis, int64_t outputs) const {
    return (outputs - 1) * stride.at(axis) + (kernel.at(axis) - 1) * dilation.at(axis) + 1;
  }
  bool operator==(const Window &) const = default;
};

} // namespace dx
