// Follows a black and a white image through preprocessing, to learn what it does to pixels.
#pragma once

#include "support/tensor.h"

#include <optional>
#include <vector>

namespace dx {

/// An image's values are `scale[c] * pixel + bias[c]`, for pixels from 0 to 255.
struct PixelScale {
  /// Positive scales. There is one of each for each channel, or one if all channels are alike.
  std::vector<double> scale;
  std::vector<double> bias;
  /// The axis that holds the channels, with 0 for the last. It is 0 too if they are all alike.
  size_t axisFromEnd = 0;
};

/// What each element of an image is if its pixel is 0, and if it is 255.
struct PixelRange {
  Tensor black;
  Tensor white;

  /// Of pixels that are not scaled.
  static PixelRange ofBytes(DimsRef shape);

  bool isBytes() const { return black.type() == DType::U8; }
  /// Gives the image another size. False if its values differ from place to place.
  bool resize(int64_t rows, int64_t columns);
  std::optional<PixelScale> scale() const;
};

} // namespace dx
