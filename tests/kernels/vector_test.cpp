// The vector engine's kernels, and through `copy` the output stage.
#include "tests/kernels/reference.h"

#include <hwy/targets.h>

#include <set>

namespace dx::kernels {
namespace {

DType anyType(Random &random) {
  return random.pick({DType::U8, DType::I8, DType::I16, DType::I32});
}

Combine anyFold(Random &random) { return random.pick({Combine::Add, Combine::Min, Combine::Max}); }

/// Now and then large enough for two threads.
Dims anyShape(Random &random) {
  if (random.oneIn(60))
    return {2, 19, 17, 131};
  return {random.pick({1, 1, 2}), random.between(1, 8), random.between(1, 9),
          random.pick<int64_t>({1, 3, 16, 64, random.between(1, 140)})};
}

// Otherwise the tests here would pass by checking one instruction set again and again.
TEST(InstructionSets, EachHasItsOwnLoops) {
  std::set<const Simd *> loops;
  onEveryInstructionSet([&] { loops.insert(&simd()); });
  EXPECT_EQ(loops.size(), hwy::SupportedAndGeneratedTargets().size());
}

/// As they are, so that no error is rounded away, and through an output stage.
void expectAccumulators(Random &random, const Tensor &accumulators,
                        llvm::function_ref<void(const Destination &)> kernel) {
  expectStores(random, accumulators, {DType::I32}, kernel);
  expectStores(random, accumulators, randomStage(random, accumulators), kernel);
}

TEST(Vector, Pool) {
  forEachSeed(200, [](Random &random) {
    DType type = anyType(random);
    Tensor input = randomView(random, type, anyShape(random));
    auto [window, shape] = randomWindow(random, input.shape());
    std::vector<int32_t> zeros = randomZeros(random, type, input.channels());
    Combine combine = anyFold(random);
    expectAccumulators(random, plainPool(combine, input, zeros, window, shape),
                       [&](const Destination &to) { pool(combine, input, window, zeros, to); });
  });
}

TEST(Vector, Reduce) {
  forEachSeed(300, [](Random &random) {
    Dims shape = anyShape(random);
    Tensor input = randomView(random, anyType(random), shape);
    for (int64_t &size : shape)
      size = random.oneIn(2) ? 1 : size;
    Combine combine = anyFold(random);
    expectAccumulators(random, plainReduction(combine, input, shape),
                       [&](const Destination &to) { reduce(combine, input, to); });
  });
}

TEST(Vector, Elementwise) {
  forEachSeed(300, [](Random &random) {
    Dims shape = anyShape(random);
    auto combine = static_cast<Combine>(random.between(0, 4));
    Tensor a = randomBroadcast(random, anyType(random), shape);
    Tensor b = randomBroadcast(random, anyType(random), shape);
    // Keeps products within 64 bits.
    bool words = a.type() == DType::I32 && b.type() == DType::I32;
    int32_t aZero = words ? 0 : randomValue(random, a.type());
    int32_t bZero = words ? 0 : randomValue(random, b.type());
    Tensor results = tabulate(DType::I64, shape, [&](const Dims &index) {
      return combined(combine, get(a, index) - aZero, get(b, index) - bZero);
    });
    expectAccumulators(random, results, [&](const Destination &to) {
      elementwise(combine, a, aZero, b, bZero, to);
    });
  });
}

// The centred values lie close together, or they would hardly ever be equal.
TEST(Vector, ComparesWithoutZeroPoints) {
  forEachSeed(150, [](Random &random) {
    Dims shape = anyShape(random);
    Combine combine = random.pick({Combine::Greater, Combine::Equal});
    auto around = [&](int32_t zero, DType type) {
      return tabulate(DType::I64, shape, [&](const Dims &) { return zero + random.between(-2, 2); })
          .cast(type);
    };
    DType aType = anyType(random);
    DType bType = anyType(random);
    int32_t aZero = randomValue(random, aType);
    int32_t bZero = randomValue(random, bType);
    Tensor a = around(aZero, aType);
    Tensor b = random.oneIn(3) ? randomBroadcast(random, bType, shape) : around(bZero, bType);
    Tensor results = tabulate(DType::I64, shape, [&](const Dims &index) {
      return combined(combine, get(a, index) - aZero, get(b, index) - bZero);
    });
    expectAccumulators(random, results, [&](const Destination &to) {
      elementwise(combine, a, aZero, b, bZero, to);
    });
  });
}

// Random values are often their type's limit, so many rows have several largest.
TEST(Vector, ArgMaxGivesTheFirstOfTheLargest) {
  forEachSeed(150, [](Random &random) {
    Dims shape = anyShape(random);
    Tensor input = randomView(random, anyType(random), shape);
    for (int64_t &size : shape)
      size = random.oneIn(2) ? 1 : size;
    expectAccumulators(random, plainReduction(Combine::ArgMax, input, shape),
                       [&](const Destination &to) { reduce(Combine::ArgMax, input, to); });
  });
}

TEST(Vector, ResizeCountsFromItsFirstPositionAndStaysInsideItsInput) {
  forEachSeed(200, [](Random &random) {
    Tensor input = randomView(random, anyType(random), anyShape(random));
    Dims positions = {0};
    for (int64_t more = random.between(0, 11); more > 0; --more)
      positions.push_back(random.between(-1, input.size(1)));
    int64_t largest = random.pick({1, 128, 1 << 14});
    Tensor weights = tabulate(DType::I32, {std::ssize(positions), random.between(1, 4)},
                              [&](const Dims &) { return random.between(-largest, largest); });
    int64_t first = random.between(0, 500);
    Tensor starts = tabulate(DType::I32, {weights.size(0), 1},
                             [&](const Dims &index) { return first + positions[index[0]]; });
    Tensor rows = concatenate({starts, weights}, 1);
    expectAccumulators(random, plainResize(input, positions, weights), [&](const Destination &to) {
      resize(input, rows.reshape(withRank(rows.shape(), 4)), to);
    });
  });
}

TEST(Stage, EveryStepWithBothWidthsOfArithmetic) {
  std::array<int, 2> widths{};
  forEachSeed(800, [&](Random &random) {
    Dims shape = anyShape(random);
    Tensor input = randomBroadcast(random, anyType(random), shape);
    Tensor values = input.cast(DType::I64);
    Stage stage = randomStage(random, values);
    expectStores(random, values, stage, [&](const Destination &to) { copy(input, to); });
    auto limit = [](const Tensor &tensor) { return tensor ? highestOf(tensor.type()) + 1 : 0; };
    ++widths.at(OutputStage(stage.settings, stage.constants, shape[3])
                    .fitsNarrow(limit(input), limit(stage.addend)));
  });
  EXPECT_THAT(widths, testing::Each(testing::Gt(100)));
}

// Unlike those above, these rescales do not suit their inputs, and so probe the limits of 32 bits.
TEST(Stage, AnyRescale) {
  forEachSeed(1500, [](Random &random) {
    auto anyWord = [&] { return randomValue(random, DType::I32) >> random.between(0, 31); };
    auto anyRescale = [&] {
      int shift = static_cast<int>(random.between(0, Rescale::kMaxShift));
      return Tensor::of<int32_t>({anyWord(), anyWord(), shift}, {1, 3});
    };
    Tensor input = randomView(random, anyType(random), {1, 1, 2, 21});
    Stage stage{anyType(random), {.leftShift = random.between(0, 15), .zeroPoint = anyWord()}};
    stage.constants.scale = anyRescale();
    if (random.oneIn(2))
      std::tie(stage.settings.low, stage.settings.high) = std::minmax({anyWord(), anyWord()});
    if (random.oneIn(2))
      stage.constants.outputScale = anyRescale();
    expectStores(random, input.cast(DType::I64), stage,
                 [&](const Destination &to) { copy(input, to); });
  });
}

void expectCopy(llvm::ArrayRef<int16_t> values, const OutputStage::Constants &constants,
                const std::vector<int32_t> &expected) {
  Dims shape = {1, 1, 1, std::ssize(values)};
  onEveryInstructionSet([&] {
    Tensor output(DType::I32, shape);
    copy(Tensor::of(values, shape), {OutputStage({}, constants, shape[3]), output});
    EXPECT_EQ(output.toVector<int32_t>(), expected);
  });
}

TEST(Stage, HalvesRoundUp) {
  Tensor scale = Tensor::of<int32_t>({1, 1 << 30, 31}, {1, 3});
  expectCopy({100, 0, -2, -4, -3}, {.scale = scale}, {51, 1, 0, -1, -1});
}

TEST(Stage, TableInterpolatesUpToItsLastKnot) {
  Tensor table = tabulate(DType::I16, {kTableKnots}, [](const Dims &i) { return 10 * i[0]; });
  expectCopy({-32768, -32767, 0, 32767}, {.table = table}, {0, 10, 327680, 655350});
}

TEST(Stage, RefusesShiftPast62) {
  EXPECT_ERROR(OutputStage({}, {.scale = Tensor::of<int32_t>({0, 1, 63}, {1, 3})}, 1),
               "shift is 63");
}

} // namespace
} // namespace dx::kernels
