// The pixel that a tensor has where its image is flat, as in a letterbox. All those pixels get the
// same rounding error, which later layers add up in place of averaging it away.
#pragma once

#include "support/tensor.h"

#include <vector>

namespace dx {

struct Backdrop {
  /// A value for each channel.
  std::vector<float> pixel;
  /// How many more times it was seen than other such pixels.
  int64_t votes = 0;

  /// The pixel that most often repeats its neighbour.
  static Backdrop of(const Tensor &tensor);
  /// A majority vote, which keeps only the leader.
  void add(const Backdrop &other);
};

} // namespace dx
