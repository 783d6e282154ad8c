#include "kernels/blocks.h"

namespace dx::kernels {

Grid::Grid(const Tensor &tensor) : type(tensor.type()), data(tensor.data()) {
  int64_t width = bytesOf(type);
  for (size_t axis = 0; axis < size.size(); ++axis) {
    size[axis] = tensor.size(axis);
    stride[axis] = tensor.layout().stride(axis) * width;
  }
}

Grid Grid::windows(const Window &window, const Grid &output) const {
  Grid result = *this;
  for (int axis : {0, 1}) {
    result.size[axis + 1] = output.size[axis + 1];
    result.stride[axis + 1] *= window.stride[axis];
  }
  return result;
}

llvm::SmallVector<int64_t, 25> Grid::taps(const Window &window, bool wholeRows) const {
  llvm::SmallVector<int64_t, 25> offsets;
  for (int64_t y = 0; y < window.kernel[0]; ++y)
    for (int64_t x = 0; x < (wholeRows ? 1 : window.kernel[1]); ++x)
      offsets.push_back(y * window.dilation[0] * stride[1] + x * window.dilation[1] * stride[2]);
  return offsets;
}

/// Fills a row of `columns` pixels with the padding values.
static void fillPadding(std::byte *row, const Grid &grid, llvm::ArrayRef<int32_t> padding) {
  withType(grid.type, [&]<class T>(T) {
    T *values = reinterpret_cast<T *>(row);
    if (padding.size() == 1)
      std::fill_n(values, grid.size[2] * grid.size[3], static_cast<T>(padding[0]));
    for (int64_t x = 0; padding.size() > 1 && x < grid.size[2]; ++x)
      values = std::copy(padding.begin(), padding.end(), values);
  });
}

/// Copies `count` pixels of a row of `input` to where they are dense.
static void copyPixels(const Grid &input, const std::byte *from, int64_t count, std::byte *to) {
  int64_t bytes = input.size[3] * bytesOf(input.type);
  if (input.stride[2] == bytes)
    std::memcpy(to, from, count * bytes);
  else
    for (int64_t x = 0; x < count; ++x)
      std::memcpy(to + x * bytes, from + x * input.stride[2], bytes);
}

Grid padded(const Grid &input, const Window &window, const Grid &output,
            llvm::ArrayRef<int32_t> padding, bool dense) {
  Grid result = input;
  result.size[1] = window.span(0, output.size[1]);
  result.size[2] = window.span(1, output.size[2]);
  auto [top, left] = window.padBefore;
  if (!dense && top == 0 && left == 0 && result.size[1] <= input.size[1] &&
      result.size[2] <= input.size[2])
    return result;

  result.stride[3] = bytesOf(input.type);
  for (int axis = 2; axis >= 0; --axis)
    result.stride[axis] = result.stride[axis + 1] * result.size[axis + 1];
  int64_t rowBytes = result.stride[1];
  thread_local std::vector<std::byte> scratch;
  size_t needed = rowBytes + result.size[0] * result.stride[0] + Tensor::kSlack;
  scratch.resize(std::max(scratch.size(), needed));
  const std::byte *paddingRow = scratch.data();
  fillPadding(scratch.data(), result, padding);
  result.data = scratch.data() + rowBytes;

  int64_t columns = std::min(input.size[2], result.size[2] - left);
  int64_t before = left * result.stride[2];
  int64_t after = before + columns * result.stride[2];
  std::byte *row = result.data;
  for (int64_t n = 0; n < input.size[0]; ++n)
    for (int64_t y = -top; y < result.size[1] - top; ++y, row += rowBytes) {
      if (y < 0 || y >= input.size[1] || columns <= 0) {
        std::memcpy(row, paddingRow, rowBytes);
        continue;
      }
      std::memcpy(row, paddingRow, before);
      copyPixels(input, input.data + n * input.stride[0] + y * input.stride[1], columns,
                 row + before);
      std::memcpy(row + after, paddingRow, rowBytes - after);
    }
  return result;
}

double magnitudeOf(DType type, int64_t zero) {
  auto distance = [&](int64_t limit) {
    return std::abs(static_cast<double>(limit) - static_cast<double>(zero));
  };
  return std::max(distance(lowestOf(type)), distance(highestOf(type)));
}

Pixels Cursor::at(const Position &position, int64_t channel) {
  if (position.pixel != first_) {
    first_ = position.pixel;
    const int64_t width = grid_.size[2];
    const int64_t step = grid_.stride[2];
    int64_t x = first_ % width;
    int64_t y = first_ / width % grid_.size[1];
    int64_t n = first_ / width / grid_.size[1];
    for (int done = 0; done < position.pixels; x = 0) {
      std::byte *address = grid_.data + n * grid_.stride[0] + y * grid_.stride[1] + x * step;
      int end = static_cast<int>(std::min<int64_t>(position.pixels, done + width - x));
      for (; done < end; ++done, address += step)
        addresses_[done] = address;
      if (++y == grid_.size[1]) {
        y = 0;
        ++n;
      }
    }
  }
  return {grid_.type, addresses_.data(), channel * grid_.stride[3]};
}

} // namespace dx::kernels
