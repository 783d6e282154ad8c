#include "tests/kernels/reference.h"

#include "support/parallel.h"

#include <hwy/targets.h>

#include <cmath>

namespace dx::kernels {

static int64_t ofChannel(llvm::ArrayRef<int32_t> values, int64_t channel) {
  return values[values.size() == 1 ? 0 : channel];
}

Tensor plainConvolution(const Tensor &input, llvm::ArrayRef<int32_t> zeros, const Tensor &weights,
                        int64_t weightZero, const Window &window, DimsRef shape) {
  int64_t inputs = weights.size(3);
  int64_t groups = input.channels() / inputs;
  return tabulate(DType::I64, shape, [&](const Dims &output) {
    int64_t group = output[3] / (shape[3] / groups);
    int64_t sum = 0;
    forEachTap(input, window, output, [&](int64_t ky, int64_t kx, std::optional<Dims> index) {
      for (int64_t i = 0; index && i < inputs; ++i) {
        index->back() = group * inputs + i;
        sum += (get(input, *index) - ofChannel(zeros, index->back())) *
               (get(weights, {output[3], ky, kx, i}) - weightZero);
      }
    });
    return sum;
  });
}

static void include(Combine combine, std::optional<int64_t> &total, int64_t value) {
  total = total ? combined(combine, *total, value) : value;
}

Tensor plainPool(Combine combine, const Tensor &input, llvm::ArrayRef<int32_t> zeros,
                 const Window &window, DimsRef shape) {
  return tabulate(DType::I64, shape, [&](const Dims &output) {
    std::optional<int64_t> total;
    forEachTap(input, window, output, [&](int64_t, int64_t, const std::optional<Dims> &index) {
      if (index || combine == Combine::Add)
        include(combine, total, index ? get(input, *index) : ofChannel(zeros, output[3]));
    });
    return total.value_or(combine == Combine::Max ? lowestOf(input.type())
                                                  : highestOf(input.type()));
  });
}

Tensor plainReduction(Combine combine, const Tensor &input, DimsRef shape) {
  Dims reduced = input.shape();
  for (auto [count, size] : llvm::zip(reduced, shape))
    count /= size;
  return tabulate(DType::I64, shape, [&](const Dims &output) {
    std::vector<int64_t> values;
    forEachIndex(reduced, [&](Dims index) {
      for (auto [position, origin] : llvm::zip(index, output))
        position += origin;
      values.push_back(get(input, index));
    });
    if (combine == Combine::ArgMax)
      return std::ranges::find(values, std::ranges::max(values)) - values.begin();
    return std::accumulate(values.begin() + 1, values.end(), values[0],
                           [&](int64_t a, int64_t b) { return combined(combine, a, b); });
  });
}

Tensor plainResize(const Tensor &input, DimsRef positions, const Tensor &weights) {
  return tabulate(DType::I64, replaced(input.shape(), 1, weights.size(0)), [&](const Dims &output) {
    int64_t sum = 0;
    for (int64_t tap = 0; tap < weights.size(1); ++tap) {
      int64_t row = std::clamp<int64_t>(positions[output[1]] + tap, 0, input.size(1) - 1);
      sum += get(input, replaced(output, 1, row)) * get(weights, {output[1], tap});
    }
    return sum;
  });
}

/// In unsigned arithmetic, because values wrap beyond 64 bits.
static int64_t rescale(uint64_t x, const Tensor &list, int64_t channel) {
  if (!list)
    return static_cast<int64_t>(x);
  int64_t row = list.size(0) == 1 ? 0 : channel;
  int64_t shift = get(list, {row, 2});
  return static_cast<int64_t>((x + get(list, {row, 0})) * get(list, {row, 1}) +
                              (uint64_t{1} << shift) / 2) >>
         shift;
}

static int64_t lookup(int64_t x, const Tensor &table) {
  int64_t i = (x + 32768) >> 7;
  int64_t f = x & 127;
  return get(table, {i}) * (128 - f) + get(table, {i + 1}) * f;
}

static int64_t storedValue(const Stage &stage, int64_t v, const Dims &index) {
  if (stage.type == DType::I64)
    return v;
  const auto &[scale, addendScale, table, outputScale] = stage.constants;
  const StageSettings &settings = stage.settings;
  int64_t added = stage.addend ? rescale(get(stage.addend, index), addendScale, index[3]) : 0;
  v = rescale(v << settings.leftShift, scale, index[3]);
  v = std::clamp(v + (settings.addAfter ? 0 : added), settings.low, settings.high);
  if (table)
    v = lookup(std::clamp<int64_t>(v, -32768, 32767), table);
  v = rescale(v + (settings.addAfter ? added : 0), outputScale, index[3]);
  return std::clamp(v + settings.zeroPoint, lowestOf(stage.type), highestOf(stage.type));
}

int32_t randomValue(Random &random, DType type) {
  int64_t low = lowestOf(type);
  int64_t high = highestOf(type);
  return static_cast<int32_t>(random.oneIn(8) ? random.pick({low, high})
                                              : random.between(low, high));
}

std::vector<int32_t> randomZeros(Random &random, DType type, int64_t channels) {
  std::vector<int32_t> zeros(random.oneIn(2) ? 1 : channels);
  std::ranges::generate(zeros, [&] { return randomValue(random, type); });
  return zeros;
}

/// A buffer of random values, and a view of some of them.
static std::pair<Tensor, Tensor> randomBuffer(Random &random, DType type, DimsRef shape) {
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis)
    strides[axis - 1] = strides[axis] * shape[axis] + (random.oneIn(3) ? random.between(1, 9) : 0);
  Layout layout(shape, strides);
  int64_t offset = random.between(0, 7);
  Tensor buffer = tabulate(type, {offset + layout.cosize() + 64}, [&](const Dims &) {
    return type == DType::I64 ? random.between(-(1LL << 45), 1LL << 45) : randomValue(random, type);
  });
  return {buffer, buffer.view(layout, offset)};
}

Tensor randomView(Random &random, DType type, DimsRef shape) {
  return randomBuffer(random, type, shape).second;
}

Tensor randomBroadcast(Random &random, DType type, DimsRef shape) {
  Dims stored(shape);
  for (int64_t &size : stored)
    size = random.oneIn(4) ? 1 : size;
  return randomView(random, type, stored).broadcast(shape);
}

std::pair<Window, Dims> randomWindow(Random &random, DimsRef input) {
  Window window;
  Dims shape(input);
  for (int axis : {0, 1}) {
    window.kernel[axis] = random.pick({1, 1, 2, 3, 3, 4});
    window.stride[axis] = random.pick({1, 1, 2, 3});
    window.dilation[axis] = random.pick({1, 1, 1, 2});
    int64_t reach = (window.kernel[axis] - 1) * window.dilation[axis];
    window.padBefore[axis] = random.oneIn(2) ? 0 : random.between(0, reach + 1);
    int64_t after = random.oneIn(2) ? 0 : random.between(0, reach);
    int64_t room = window.padBefore[axis] + input[axis + 1] + after - reach - 1;
    shape[axis + 1] = std::max<int64_t>(room, 0) / window.stride[axis] + 1;
  }
  return {window, shape};
}

/// Rescales that take values of about 2^from to about 2^to, with multipliers of any length.
static Tensor randomRescales(Random &random, int64_t channels, int64_t from, int64_t to) {
  int64_t rows = random.oneIn(3) ? 1 : channels;
  int64_t longest = std::clamp<int64_t>(61 - from, 1, 31);
  int64_t bits = random.oneIn(2) ? longest : random.between(1, longest);
  int64_t offsets = int64_t{1} << std::clamp<int64_t>(from - 2, 0, 30);
  return tabulate(DType::I32, {rows, 3}, [&](const Dims &index) -> int64_t {
    if (index[1] == 0)
      return random.between(-offsets, offsets);
    if (index[1] == 1)
      return random.between(1LL << (bits - 1), (1LL << bits) - 1) * (random.oneIn(8) ? -1 : 1);
    return std::clamp<int64_t>(bits + from - to + random.between(-1, 1), 0, Rescale::kMaxShift);
  });
}

static int64_t bitsOf(DType type) { return 8 * bytesOf(type) - 1; }

Stage randomStage(Random &random, const Tensor &accumulators) {
  auto anyType = [&] { return random.pick({DType::U8, DType::I8, DType::I16, DType::I32}); };
  Stage stage{anyType()};
  StageSettings &settings = stage.settings;
  int64_t channels = accumulators.channels();
  // About how many bits the values have, after the steps so far.
  int64_t bits = 0;
  for (int64_t value : accumulators.values<int64_t>())
    bits = std::max<int64_t>(bits, std::bit_width<uint64_t>(std::abs(value)));

  bool hasTable = random.oneIn(3);
  bool hasOutputScale = hasTable || random.oneIn(3);
  int64_t storedBits = std::min<int64_t>(bitsOf(stage.type), random.pick({20, 31}));
  if (random.oneIn(8)) {
    stage.type = DType::I32;
  } else {
    settings.leftShift = random.oneIn(3) ? random.between(1, StageSettings::kMaxLeftShift) : 0;
    int64_t scaled = hasOutputScale ? 15 : storedBits;
    stage.constants.scale = randomRescales(random, channels, bits + settings.leftShift, scaled);
    bits = scaled;
  }
  if (random.oneIn(2)) {
    int64_t limit = int64_t{1} << std::min<int64_t>(bits, 30);
    settings.low = random.between(-limit, limit / 8);
    settings.high = random.between(settings.low, limit);
  }
  if (hasTable)
    stage.constants.table = randomView(random, DType::I16, {kTableKnots});
  int64_t activated = hasTable ? 22 : std::min<int64_t>(bits, 31);
  if (random.oneIn(2)) {
    stage.addend = randomBroadcast(random, anyType(), accumulators.shape());
    settings.addAfter = random.oneIn(2);
    if (!random.oneIn(4))
      stage.constants.addendScale =
          randomRescales(random, channels, bitsOf(stage.addend.type()),
                         (settings.addAfter ? activated : std::min<int64_t>(bits, 31)) - 1);
  }
  if (hasOutputScale)
    stage.constants.outputScale = randomRescales(random, channels, activated, storedBits);
  settings.zeroPoint = (stage.type == DType::U8 ? 128 : 0) + random.between(-40, 40);
  return stage;
}

void onEveryInstructionSet(llvm::function_ref<void()> body) {
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int threads : {1, 2}) {
      SCOPED_TRACE(std::format("{}, {} threads", hwy::TargetName(target), threads));
      ThreadLimit limit(threads);
      body();
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

void expectStores(Random &random, const Tensor &accumulators, const Stage &stage,
                  llvm::function_ref<void(const Destination &)> kernel) {
  auto [buffer, output] = randomBuffer(random, stage.type, accumulators.shape());
  Tensor before = buffer.clone();
  forEachIndex(output.shape(), [&](const Dims &index) {
    set(output, index, storedValue(stage, get(accumulators, index), index));
  });
  std::vector<int64_t> expected = buffer.toVector<int64_t>();
  onEveryInstructionSet([&] {
    buffer.assign(before);
    kernel({OutputStage(stage.settings, stage.constants, output.channels()), output, stage.addend});
    std::vector<int64_t> actual = buffer.toVector<int64_t>();
    auto [got, wanted] = std::ranges::mismatch(actual, expected);
    if (got != actual.end())
      ADD_FAILURE() << std::format("element {} of the buffer around {} is {}, not {}",
                                   got - actual.begin(), output.layout().str(), *got, *wanted);
  });
}

} // namespace dx::kernels
