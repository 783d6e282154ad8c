#include "kernels/filter.h"

#include "kernels/simd.h"
#include "support/error.h"

namespace dx::kernels {

/// Reads one output channel's weights, less their zero point, in row-major order.
static void readCentred(const Tensor &weights, int64_t channel, int32_t zero, int32_t *row) {
  const Layout &layout = weights.layout();
  const int64_t inputs = layout.size(3);
  const int64_t step = layout.stride(3);
  withType(weights.type(), [&]<class T>(T) {
    for (int64_t y = 0; y < layout.size(1); ++y)
      for (int64_t x = 0; x < layout.size(2); ++x, row += inputs) {
        const T *source = weights.data<T>() + layout.offsetOf({channel, y, x});
        for (int64_t i = 0; i < inputs; ++i)
          row[i] = static_cast<int32_t>(source[i * step]) - zero;
      }
  });
}

/// Moves the least signed byte of each value into `digits`. Returns whether anything is left.
template <class Digit>
static bool takeDigits(int32_t *__restrict values, int64_t count, Digit *__restrict digits) {
  int32_t left = 0;
  for (int64_t i = 0; i < count; ++i) {
    auto digit = static_cast<int8_t>(values[i]);
    digits[i] = digit; // NOLINT(bugprone-signed-char-misuse): a number, not a character
    values[i] = (values[i] - digit) >> 8;
    left |= values[i];
  }
  return left != 0;
}

static int64_t groupPitch(const Filter &filter) {
  return roundUp(filter.groupOutputs, kBlockChannels) * filter.runs * filter.wordsInRun;
}

const int32_t *Filter::words(size_t plane, int64_t channel) const {
  return planes[plane].data<int32_t>() + channel / groupOutputs * groupPitch(*this) +
         channel % groupOutputs * runs * wordsInRun;
}

/// Spreads one channel's weights over as many planes as they need.
static void packDense(Filter &filter, int64_t channel, std::vector<int32_t> &row) {
  const Simd &loops = simd();
  int64_t inPanel = channel % filter.groupOutputs % loops.panelChannels;
  int64_t remaining = filter.groupOutputs - (channel % filter.groupOutputs - inPanel);
  int64_t width = std::min<int64_t>(loops.panelChannels, roundUp(remaining, loops.lanes));
  int64_t length = std::ssize(row) / filter.runs;
  std::vector<int32_t> words(filter.runs * filter.wordsInRun);

  bool more = true;
  for (size_t plane = 0; more; ++plane) {
    if (plane == filter.planes.size())
      filter.planes.push_back(Tensor::filled(DType::I32, {filter.groups * groupPitch(filter)}, 0));
    more = false;
    for (int64_t run = 0; run < filter.runs; ++run) {
      int32_t *digits = &words[run * filter.wordsInRun];
      more |= loops.valuesInWord == 4
                  ? takeDigits(&row[run * length], length, reinterpret_cast<int8_t *>(digits))
                  : takeDigits(&row[run * length], length, reinterpret_cast<int16_t *>(digits));
    }
    int32_t *packed = const_cast<int32_t *>(filter.words(plane, channel - inPanel)) + inPanel;
    for (auto [index, word] : llvm::enumerate(words))
      packed[index * width] = word;
  }
}

/// The sum of each weight times its input's zero point, measured from `origin`.
static int64_t zeroPointSum(const Filter &filter, int64_t channel, llvm::ArrayRef<int32_t> row,
                            int64_t origin) {
  llvm::ArrayRef<int32_t> zeros = filter.input.zeroPoints;
  if (zeros.size() == 1)
    return std::accumulate(row.begin(), row.end(), int64_t{0}) * (zeros[0] - origin);
  zeros = zeros.slice(channel / filter.groupOutputs * filter.groupInputs, filter.groupInputs);
  int64_t sum = 0;
  for (; !row.empty(); row = row.drop_front(zeros.size()))
    for (size_t i = 0; i < zeros.size(); ++i)
      sum += row[i] * (zeros[i] - origin);
  return sum;
}

static void checkAccumulators(const Filter &filter, DType weights, double magnitude, size_t depth) {
  bool wide = bytesOf(filter.input.type) > 1 || bytesOf(weights) > 1;
  // Each plane of digits is summed in 32 bits.
  double plane = 255 * (filter.planes.size() > 1 ? 128.0 * static_cast<double>(depth) : magnitude);
  if (filter.bound >= (wide ? 0x1p47 : 0x1p31) || plane >= 0x1p31)
    throw Error("the accumulators could overflow",
                std::format("each output sums {} products, up to {:.3g}", depth, filter.bound));
}

Filter::Filter(const Tensor &weights, int32_t weightZero, int64_t groups, const Window &window,
               Input inputKind)
    : input(std::move(inputKind)), groups(groups), groupInputs(weights.size(3)),
      groupOutputs(weights.size(0) / groups),
      depthwise(groupInputs == 1 && groupOutputs == 1 &&
                (bytesOf(weights.type()) == 1 || weightZero == 0)),
      runs(window.dilation[1] == 1 ? window.kernel[0] : window.taps()),
      start(weights.size(0) + kBlockChannels) {
  std::vector<int32_t> row(window.taps() * groupInputs);
  wordsInRun = ceilDiv(std::ssize(row) / runs, simd().valuesInWord);
  if (depthwise)
    planes.push_back(Tensor::filled(DType::I32, {window.taps(), std::ssize(start)}, 0));

  int64_t magnitude = 0;
  for (int64_t channel = 0; channel < weights.size(0); ++channel) {
    readCentred(weights, channel, weightZero, row.data());
    // Dense products see their inputs as unsigned.
    start[channel] = -zeroPointSum(*this, channel, row, depthwise ? 0 : lowestOf(input.type));
    magnitude =
        std::max(magnitude, std::transform_reduce(row.begin(), row.end(), int64_t{0}, std::plus(),
                                                  [](int32_t w) { return std::abs(w); }));
    if (!depthwise)
      packDense(*this, channel, row);
    for (size_t tap = 0; depthwise && tap < row.size(); ++tap)
      planes[0].data<int32_t>()[tap * start.size() + channel] = row[tap];
  }
  narrowStart.assign(start.begin(), start.end());
  bound = static_cast<double>(magnitude * (highestOf(input.type) - lowestOf(input.type)));
  checkAccumulators(*this, weights.type(), static_cast<double>(magnitude), row.size());
}

} // namespace dx::kernels
