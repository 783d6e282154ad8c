// Dense products run on bytes. Wider operands are split into planes of digits in base 256, whose
// products are summed with shifts.
#include "kernels/blocks.h"

namespace dx::kernels {
namespace {

using Planes = llvm::SmallVector<Grid, 2>;

/// Splits a dense input into planes of unsigned digits, in the type that the dot products take.
/// They last until the thread's next call.
template <class Digit>
Planes splitIntoPlanes(const Grid &input) {
  int64_t width = bytesOf(input.type);
  int64_t count = input.pixels() * input.size[3];
  thread_local std::vector<Digit> scratch;
  scratch.resize(std::max<size_t>(scratch.size(), width * count + Tensor::kSlack));
  Planes planes(width, input);
  for (int64_t plane = 0; plane < width; ++plane) {
    const auto *__restrict bytes = reinterpret_cast<const uint8_t *>(input.data) + plane;
    Digit *__restrict digits = &scratch[plane * count];
    uint8_t sign = plane == width - 1 && lowestOf(input.type) < 0 ? 0x80 : 0;
    if (width == 1)
      for (int64_t i = 0; i < count; ++i)
        digits[i] = bytes[i] ^ sign;
    else
      for (int64_t i = 0; i < count; ++i)
        digits[i] = bytes[2 * i] ^ sign;
    planes[plane].data = reinterpret_cast<std::byte *>(digits);
    for (int64_t &stride : planes[plane].stride)
      stride = stride / width * int64_t{sizeof(Digit)};
  }
  return planes;
}

Planes planesOf(const Grid &input, const Window &window, const Grid &output,
                llvm::ArrayRef<int32_t> padding) {
  bool bytes = simd().valuesInWord == 4;
  if (bytes && input.type == DType::U8) {
    bool readsRows = window.kernel[1] > 1 && window.dilation[1] == 1;
    return {padded(input, window, output, padding, readsRows && input.stride[2] != input.size[3])};
  }
  Grid dense = padded(input, window, output, padding, /*dense=*/true);
  return bytes ? splitIntoPlanes<uint8_t>(dense) : splitIntoPlanes<int16_t>(dense);
}

/// Adds partial sums to a block, if there are any.
class PartialSums {
public:
  explicit PartialSums(const Tensor &sums)
      : cursor_(sums ? Grid(sums) : Grid()), bound_(sums ? magnitudeOf(sums.type()) : 0) {}

  double bound() const { return bound_; }

  template <class T>
  void addTo(const BlockLoops<T> &loops, Block<T> &block, Block<T> &spare, Position position) {
    if (bound_ == 0)
      return;
    loops.load(spare, cursor_.at(position), false, 0);
    loops.combine(block, Combine::Add, spare);
  }

private:
  Cursor cursor_;
  double bound_;
};

/// Fills blocks with the dense products of one group.
class DenseProducts {
public:
  DenseProducts(const Planes &planes, const Filter &filter, const Window &window,
                const Grid &output)
      : filter_(filter), runs_(planes[0].taps(window, window.dilation[1] == 1)) {
    for (const Grid &plane : planes)
      inputs_.emplace_back(plane.windows(window, output));
  }

  template <class T>
  void fill(const BlockLoops<T> &loops, Block<T> &block, Position position) {
    if constexpr (sizeof(T) == 4)
      if (inputs_.size() == 1 && filter_.planes.size() == 1)
        return dot(block, position, 0, 0, &filter_.narrowStart[position.channel]);

    static constexpr std::array<int32_t, kBlockChannels> zeros{};
    for (int pixel = 0; pixel < block.pixels; ++pixel)
      std::copy_n(&filter_.start[position.channel], kBlockChannels, block.values[pixel].begin());
    Block<int32_t> part;
    part.pixels = block.pixels;
    part.channels = block.channels;
    for (size_t input = 0; input < inputs_.size(); ++input)
      for (size_t weight = 0; weight < filter_.planes.size(); ++weight) {
        dot(part, position, input, weight, zeros.data());
        loops.accumulate(block, part, static_cast<int>(8 * (input + weight)));
      }
  }

private:
  void dot(Block<int32_t> &block, Position position, size_t input, size_t weight,
           const int32_t *start) {
    simd_.dot(block, {inputs_[input].at(position, 0), runs_, filter_.wordsInRun,
                      filter_.words(weight, position.channel), start});
  }

  const Simd &simd_ = simd();
  const Filter &filter_;
  llvm::SmallVector<int64_t, 25> runs_;
  llvm::SmallVector<Cursor, 2> inputs_;
};

void convolveGroup(Grid input, int64_t group, const Filter &filter, const Window &window,
                   PartialSums partial, const Destination &destination) {
  input.data += group * filter.groupInputs * input.stride[3];
  input.size[3] = filter.groupInputs;
  llvm::ArrayRef<int32_t> padding = filter.input.zeroPoints;
  if (padding.size() > 1)
    padding = padding.slice(group * filter.groupInputs, filter.groupInputs);
  Grid output(destination.output);
  DenseProducts products(planesOf(input, window, output, padding), filter, window, output);

  Job job{destination,
          filter.bound + partial.bound(),
          window.taps() * filter.groupInputs,
          group * filter.groupOutputs,
          filter.groupOutputs,
          filter.groupOutputs * window.taps() > input.pixels()};
  forEachBlock(job, [=](const auto &loops, auto &block, auto &spare, Position position) mutable {
    products.fill(loops, block, position);
    partial.addTo(loops, block, spare, position);
  });
}

void convolveDepthwise(const Grid &input, const Filter &filter, const Window &window,
                       PartialSums partial, const Destination &destination) {
  Grid output(destination.output);
  Grid source = padded(input, window, output, filter.input.zeroPoints);
  auto taps = source.taps(window);
  forEachBlock({destination, filter.bound + partial.bound(), 16 * window.taps()},
               [&, partial, cursor = Cursor(source.windows(window, output))](
                   const auto &loops, auto &block, auto &spare, Position position) mutable {
                 loops.depthwise(block, cursor.at(position), taps,
                                 filter.planes[0].data<int32_t>() + position.channel,
                                 std::ssize(filter.start), &filter.start[position.channel]);
                 partial.addTo(loops, block, spare, position);
               });
}

} // namespace

void convolve(const Tensor &input, const Filter &filter, const Window &window,
              const Tensor &partial, const Destination &destination) {
  if (filter.depthwise)
    return convolveDepthwise(Grid(input), filter, window, PartialSums(partial), destination);
  for (int64_t group = 0; group < filter.groups; ++group)
    convolveGroup(Grid(input), group, filter, window, PartialSums(partial), destination);
}

} // namespace dx::kernels
