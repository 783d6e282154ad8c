// What the integer kernels share: cutting an output into blocks, and finding each block's pixels.
#pragma once

#include "kernels/integer.h"
#include "support/parallel.h"

namespace dx::kernels {

/// The pixels of a tensor with four axes: everything but its channels. Strides are in bytes.
struct Grid {
  DType type = DType::U8;
  std::byte *data = nullptr;
  std::array<int64_t, 4> size{};
  std::array<int64_t, 4> stride{};

  Grid() = default;
  explicit Grid(const Tensor &tensor);

  int64_t pixels() const { return size[0] * size[1] * size[2]; }
  /// The first tap of each window, for an output of this size.
  Grid windows(const Window &window, const Grid &output) const;
  /// The bytes from the first tap of a window to each tap, or to each kernel row.
  llvm::SmallVector<int64_t, 25> taps(const Window &window, bool wholeRows = false) const;
};

/// The input that the windows of `output` cover, padding included, starting at the first tap. Where
/// there is padding or `dense` asks for it, this is a copy that lasts until the thread's next one.
Grid padded(const Grid &input, const Window &window, const Grid &output,
            llvm::ArrayRef<int32_t> padding, bool dense = false);

/// The largest magnitude of a stored value less `zero`.
double magnitudeOf(DType type, int64_t zero = 0);

/// Which outputs a block holds.
struct Position {
  int64_t pixel;
  int pixels;
  int64_t channel;
};

/// Finds the addresses of a block's pixels, and keeps them while only the channels change.
class Cursor {
public:
  explicit Cursor(const Grid &grid) : grid_(grid) {}

  Pixels at(const Position &position) { return at(position, position.channel); }
  Pixels at(const Position &position, int64_t channel);

private:
  Grid grid_;
  int64_t first_ = -1;
  std::array<std::byte *, kBlockPixels> addresses_;
};

/// A kernel's work: some channels of all the output's pixels.
struct Job {
  const Destination &destination;
  /// No accumulator has a larger magnitude.
  double bound;
  /// Roughly, the operations for each output.
  int64_t depth = 1;
  int64_t firstChannel = 0;
  int64_t channels = destination.output.channels();
  /// Finish each block of channels before the next, which suits weights larger than the input.
  bool channelsOutermost = false;
};

template <class T, class Produce>
void runBlocks(const Job &job, int64_t first, int64_t last, Produce produce) {
  const BlockLoops<T> &loops = simd().loops<T>();
  const Destination &destination = job.destination;
  Grid outputGrid(destination.output);
  Cursor output(outputGrid);
  Cursor addends(destination.addend ? Grid(destination.addend) : Grid());
  int64_t rows = ceilDiv(outputGrid.pixels(), kBlockPixels);
  int64_t columns = ceilDiv(job.channels, kBlockChannels);
  Block<T> block;
  Block<T> spare;
  for (int64_t index = first; index < last; ++index) {
    int64_t pixel = (job.channelsOutermost ? index % rows : index / columns) * kBlockPixels;
    int64_t channel = (job.channelsOutermost ? index / rows : index % columns) * kBlockChannels;
    spare.pixels = block.pixels = std::min<int64_t>(kBlockPixels, outputGrid.pixels() - pixel);
    spare.channels = block.channels = std::min<int64_t>(kBlockChannels, job.channels - channel);
    Position position{pixel, block.pixels, job.firstChannel + channel};
    produce(loops, block, spare, position);
    if (destination.addend)
      loops.load(spare, addends.at(position), destination.addend.layout().stride(3) == 0, 0);
    destination.stage.apply(loops, block, destination.addend ? &spare : nullptr, position.channel,
                            output.at(position));
  }
}

/// Has `produce(loops, block, spare, position)` fill each block, and finishes it. Each thread
/// works with its own copy of `produce`.
template <class Produce>
void forEachBlock(const Job &job, const Produce &produce) {
  const Destination &destination = job.destination;
  int64_t pixels = destination.output.size() / destination.output.channels();
  int64_t blocks = ceilDiv(pixels, kBlockPixels) * ceilDiv(job.channels, kBlockChannels);
  // Waking a thread costs about as much as this many operations.
  constexpr int64_t grain = 1 << 21;
  int64_t work = pixels * job.channels * (job.depth + 64);
  int64_t parts = std::clamp<int64_t>(work / grain, 1, std::min<int64_t>(blocks, threadCount()));
  bool narrow = destination.output.type() != DType::I64 &&
                destination.stage.fitsNarrow(
                    job.bound, destination.addend ? magnitudeOf(destination.addend.type()) : 0);
  parallelFor(parts, [&](int64_t part, int) {
    auto run = narrow ? runBlocks<int32_t, Produce> : runBlocks<int64_t, Produce>;
    run(job, blocks * part / parts, blocks * (part + 1) / parts, produce);
  });
}

} // namespace dx::kernels
