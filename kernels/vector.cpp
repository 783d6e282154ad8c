#include "kernels/blocks.h"
#include "kernels/picking.h"

namespace dx::kernels {

static double foldBound(Combine combine, DType type, int64_t count) {
  return magnitudeOf(type) * static_cast<double>(combine == Combine::Add ? count : 1);
}

static void fold(Combine combine, const Grid &first, llvm::ArrayRef<int64_t> taps,
                 const Destination &destination) {
  int64_t count = std::ssize(taps);
  forEachBlock({destination, foldBound(combine, first.type, count), 16 * count},
               [&, cursor = Cursor(first)](const auto &loops, auto &block, auto &,
                                           Position position) mutable {
                 loops.fold(block, combine, cursor.at(position), taps);
               });
}

void pool(Combine combine, const Tensor &input, const Window &window,
          llvm::ArrayRef<int32_t> padding, const Destination &destination) {
  auto neutral = static_cast<int32_t>(combine == Combine::Max ? lowestOf(input.type())
                                                              : highestOf(input.type()));
  Grid output(destination.output);
  Grid source = padded(Grid(input), window, output, combine == Combine::Add ? padding : neutral);
  fold(combine, source.windows(window, output), source.taps(window), destination);
}

void reduce(Combine combine, const Tensor &input, const Destination &destination) {
  if (combine == Combine::ArgMax)
    return copy(argMax(input, destination.output.shape()), destination);
  Grid first(input);
  std::vector<int64_t> taps = {0};
  for (size_t axis = 0; axis < 3; ++axis) {
    if (destination.output.size(axis) != 1)
      continue;
    size_t inner = taps.size();
    for (size_t i = inner; i < inner * first.size[axis]; ++i)
      taps.push_back(taps[i - inner] + first.stride[axis]);
    first.size[axis] = 1;
  }
  int64_t length = input.channels();
  if (destination.output.channels() == length)
    return fold(combine, first, taps, destination);

  int64_t count = length * std::ssize(taps);
  forEachBlock({destination, foldBound(combine, input.type(), count), 16 * count},
               [&, cursor = Cursor(first)](const auto &loops, auto &block, auto &,
                                           Position position) mutable {
                 loops.foldChannels(block, combine, cursor.at(position), taps, length);
               });
}

static bool isBroadcast(const Tensor &tensor) { return tensor.layout().stride(3) == 0; }

void elementwise(Combine combine, const Tensor &a, int32_t aZero, const Tensor &b, int32_t bZero,
                 const Destination &destination) {
  double first = magnitudeOf(a.type(), aZero);
  double second = magnitudeOf(b.type(), bZero);
  forEachBlock({destination, combine == Combine::Mul ? first * second : first + second},
               [&, left = Cursor(Grid(a)), right = Cursor(Grid(b))](
                   const auto &loops, auto &block, auto &spare, Position position) mutable {
                 loops.load(block, left.at(position), isBroadcast(a), aZero);
                 loops.load(spare, right.at(position), isBroadcast(b), bZero);
                 loops.combine(block, combine, spare);
               });
}

void resize(const Tensor &input, const Tensor &rows, const Destination &destination) {
  Tensor table = rows.dense();
  Grid output(destination.output);
  double weight = 0;
  for (auto rest = table.values<int32_t>(); !rest.empty();
       rest = rest.drop_front(table.channels())) {
    double sum = 0;
    for (int32_t value : rest.slice(1, table.channels() - 1))
      sum += std::abs(static_cast<double>(value));
    weight = std::max(weight, sum);
  }
  // Each output pixel starts from its column's first row, and has its row of the table.
  Grid columns(input);
  int64_t first = *table.data<int32_t>();
  Taps taps{table.channels() - 1, first, first + input.size(1) - 1,
            std::exchange(columns.stride[1], 0)};
  Grid weights(table);
  weights.stride = {0, weights.stride[2], 0, 0};
  weights.size = columns.size = output.size;
  forEachBlock({destination, magnitudeOf(input.type()) * weight, 16 * taps.count},
               [&, from = Cursor(columns), by = Cursor(weights)](
                   const auto &loops, auto &block, auto &, Position position) mutable {
                 loops.blend(block, from.at(position), by.at(position), taps);
               });
}

void copy(const Tensor &input, const Destination &destination) {
  forEachBlock({destination, magnitudeOf(input.type())},
               [&, cursor = Cursor(Grid(input))](const auto &loops, auto &block, auto &,
                                                 Position position) mutable {
                 loops.load(block, cursor.at(position), isBroadcast(input), 0);
               });
}

} // namespace dx::kernels
