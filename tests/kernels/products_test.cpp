#include "tests/kernels/reference.h"

namespace dx::kernels {
namespace {

struct Product {
  Tensor input;
  std::vector<int32_t> zeros;
  Tensor weights;
  int32_t weightZero = 0;
  Window window;
  Dims shape;

  Tensor sums() const { return plainConvolution(input, zeros, weights, weightZero, window, shape); }
  Filter filter() const {
    return {weights, weightZero, input.channels() / weights.size(3), window, {input.type(), zeros}};
  }
  bool isWide() const { return input.type() == DType::I16 || weights.type() == DType::I16; }
};

Product randomProduct(Random &random, int64_t groups, int64_t inputs, int64_t outputs,
                      int64_t side = 9) {
  auto anyType = [&] { return random.pick({DType::U8, DType::I8, DType::I16}); };
  Product product;
  Dims shape = {random.pick({1, 1, 2}), random.between(1, side), random.between(1, side),
                groups * inputs};
  product.input = randomView(random, anyType(), shape);
  product.zeros = randomZeros(random, product.input.type(), shape[3]);
  std::tie(product.window, product.shape) = randomWindow(random, shape);
  product.shape[3] = groups * outputs;
  // Weights may lie in any order, as a transposed activation does.
  Dims order = random.oneIn(2) ? identityOrder(4) : random.order(4);
  Dims weights = {groups * outputs, product.window.kernel[0], product.window.kernel[1], inputs};
  product.weights =
      randomView(random, anyType(), permuted(weights, order)).transpose(inverseOrder(order));
  product.weightZero = random.oneIn(2) ? 0 : randomValue(random, product.weights.type());
  return product;
}

void expectProduct(Random &random, const Product &product, const Tensor &sums, const Stage &stage,
                   const Tensor &partial = {}) {
  expectStores(random, sums, stage, [&](const Destination &to) {
    convolve(product.input, product.filter(), product.window, partial, to);
  });
}

/// As raw sums, in which no error can be rounded away, and through an output stage.
void expectProduct(Random &random, const Product &product) {
  Tensor sums = product.sums();
  expectProduct(random, product, sums, {product.isWide() ? DType::I64 : DType::I32});
  expectProduct(random, product, sums, randomStage(random, sums));
}

TEST(Products, Dense) {
  forEachSeed(150, [](Random &random) {
    int64_t inputs = random.pick({1, 2, 3, 4, 5, 8, 19});
    expectProduct(random, randomProduct(random, 1, inputs, random.between(1, 140)));
  });
}

TEST(Products, Grouped) {
  forEachSeed(80, [](Random &random) {
    Dims sizes = {random.between(2, 4), random.between(1, 6), random.pick({1, 2, 7, 17, 67})};
    expectProduct(random, randomProduct(random, sizes[0], sizes[1], sizes[2]));
  });
}

TEST(Products, Depthwise) {
  forEachSeed(120, [](Random &random) {
    expectProduct(random, randomProduct(random, random.between(1, 140), 1, 1));
  });
}

TEST(Products, LargeEnoughForTwoThreads) {
  forEachSeed(6, [](Random &random) {
    for (int64_t groups : {1, 150}) {
      Product product;
      do
        product = randomProduct(random, groups, groups == 1 ? 3 : 1, 150 / groups, 30);
      while (dx::product(product.shape) < 70000);
      expectProduct(random, product);
    }
  });
}

TEST(Products, AddPartialSums) {
  forEachSeed(60, [](Random &random) {
    int64_t channels = random.between(1, 70);
    Product product = random.oneIn(3) ? randomProduct(random, channels, 1, 1)
                                      : randomProduct(random, 2, 3, channels);
    DType type = product.isWide() ? DType::I64 : DType::I32;
    Tensor partial = randomView(random, type, product.shape);
    Tensor own = product.sums();
    Tensor sums = tabulate(DType::I64, product.shape, [&](const Dims &index) {
      set(partial, index, get(partial, index) / 2); // Leaves room for the product.
      return get(own, index) + get(partial, index);
    });
    expectProduct(random, product, sums, {type}, partial);
    expectProduct(random, product, sums, randomStage(random, sums), partial);
  });
}

Product constantProduct(DType inputType, double input, DType weightType, double weight,
                        int64_t depth) {
  return {.input = Tensor::filled(inputType, {1, 1, 7, depth}, input),
          .zeros = {0},
          .weights = Tensor::filled(weightType, {33, 1, 1, depth}, weight),
          .shape = {1, 1, 7, 33}};
}

// x86's instruction for pairs of bytes would saturate at 255 x -128 x 2.
TEST(Products, ExtremesDoNotSaturate) {
  Random random(0);
  for (DType input : {DType::U8, DType::I8, DType::I16})
    for (DType weights : {DType::U8, DType::I8, DType::I16})
      for (int64_t x : {lowestOf(input), highestOf(input)})
        for (int64_t w : {lowestOf(weights), highestOf(weights)}) {
          Product product = constantProduct(input, x, weights, w, 1000);
          expectProduct(random, product, Tensor::filled(DType::I64, product.shape, x * w * 1000),
                        {product.isWide() ? DType::I64 : DType::I32});
        }
}

// 65,793 x 255 x 128 is the last such sum below 2^31.
TEST(Products, RefusesWeightsThatCouldOverflow) {
  Random random(0);
  Product deepest = constantProduct(DType::U8, 255, DType::I8, -128, 65793);
  expectProduct(random, deepest, Tensor::filled(DType::I64, deepest.shape, -2147483520), {});
  EXPECT_ERROR(constantProduct(DType::U8, 0, DType::I8, -128, 65794).filter(), "could overflow");
}

} // namespace
} // namespace dx::kernels
