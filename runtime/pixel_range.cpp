#include "runtime/pixel_range.h"

#include <cmath>

namespace dx {

/// The corner of `tensor` that has this shape, if the tensor only repeats it.
static Tensor repeatedPart(const Tensor &tensor, DimsRef shape) {
  Tensor part = tensor.slice(Box::whole(shape)).dense();
  return part.broadcast(tensor.shape()).dense().bytes() == tensor.dense().bytes() ? part : Tensor();
}

PixelRange PixelRange::ofBytes(DimsRef shape) {
  return {Tensor::filled(DType::U8, shape, 0), Tensor::filled(DType::U8, shape, 255)};
}

bool PixelRange::resize(int64_t rows, int64_t columns) {
  if (black.rank() < 2)
    return false;
  Dims pixel = black.shape();
  Dims shape = pixel;
  pixel[0] = pixel[1] = 1;
  shape[0] = rows;
  shape[1] = columns;
  for (Tensor *image : {&black, &white}) {
    Tensor part = repeatedPart(*image, pixel);
    if (!part)
      return false;
    *image = part.broadcast(shape).dense();
  }
  return true;
}

static std::optional<PixelScale> scaleBetween(const Tensor &black, const Tensor &white,
                                              size_t axisFromEnd) {
  PixelScale result{.axisFromEnd = axisFromEnd};
  for (auto [low, high] : llvm::zip(black.toVector<float>(), white.toVector<float>())) {
    double scale = (double{high} - low) / 255;
    if (!std::isfinite(scale) || scale <= 0)
      return std::nullopt;
    result.scale.push_back(scale);
    result.bias.push_back(low);
  }
  return result;
}

std::optional<PixelScale> PixelRange::scale() const {
  size_t rank = black.rank();
  // First with no axis for the channels, and then with each from the last.
  for (size_t count = 0; count <= rank; ++count) {
    Dims shape(rank, 1);
    if (count > 0)
      shape[rank - count] = black.size(rank - count);
    Tensor low = repeatedPart(black, shape);
    Tensor high = repeatedPart(white, shape);
    if (low && high)
      return scaleBetween(low, high, std::max<size_t>(count, 1) - 1);
  }
  return std::nullopt;
}

} // namespace dx
