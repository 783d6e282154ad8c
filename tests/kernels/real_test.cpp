// The float kernels. Their inputs are small integers, so sums are exact in any order.
#include "kernels/real.h"
#include "tests/kernels/reference.h"

#include <cmath>

namespace dx::kernels {
namespace {

Tensor randomFloats(Random &random, DimsRef shape) {
  return tabulate(DType::F32, shape, [&](const Dims &) { return random.between(-9, 9); });
}

/// Filled with a value that no kernel should leave.
Tensor blank(DimsRef shape) { return Tensor::filled(DType::F32, shape, 1e9); }

void expectEqual(const Tensor &actual, const Tensor &expected) {
  EXPECT_EQ(actual.toVector<float>(), expected.toVector<float>());
}

Dims someAxesOfOne(Random &random, Dims shape) {
  for (int64_t &size : shape)
    size = random.oneIn(3) ? 1 : size;
  return shape;
}

TEST(Real, Convolution) {
  forEachSeed(80, [](Random &random) {
    int64_t groups = random.pick({1, 1, 2, 19});
    int64_t inputs = groups == 19 ? 1 : random.between(1, 9);
    Tensor input = randomFloats(random, {random.between(1, 2), random.between(1, 9),
                                         random.between(1, 9), groups * inputs});
    auto [window, shape] = randomWindow(random, input.shape());
    shape[3] = groups * random.pick({1, 2, 17});
    Tensor weights = randomFloats(random, {shape[3], window.kernel[0], window.kernel[1], inputs});
    Tensor output = blank(shape);
    real::Convolution(input.shape(), weights, groups, window, shape).run(input, output);
    expectEqual(output, plainConvolution(input, {0}, weights, 0, window, shape));
  });
}

TEST(Real, ConvolutionWithWeightsTooLargeToPack) {
  forEachSeed(2, [](Random &random) {
    Tensor input = randomFloats(random, {2, 1, 3, 700});
    Tensor weights = randomFloats(random, {800, 1, 1, 700});
    Window window{.stride = {1, random.between(1, 2)}};
    Dims shape = {2, 1, ceilDiv(3, window.stride[1]), 800};
    Tensor output = blank(shape);
    real::Convolution(input.shape(), weights, 1, window, shape).run(input, output);
    expectEqual(output, plainConvolution(input, {0}, weights, 0, window, shape));
  });
}

TEST(Real, MatmulWithAnyStrides) {
  forEachSeed(80, [](Random &random) {
    auto operand = [&](DimsRef shape) {
      Dims order = random.order(3);
      Dims stored = {random.oneIn(4) ? 1 : shape[0], shape[1], shape[2]};
      return randomFloats(random, permuted(stored, order))
          .transpose(inverseOrder(order))
          .broadcast(shape);
    };
    Dims shape = {random.between(1, 3), random.between(1, 20), random.between(1, 20)};
    int64_t depth = random.between(1, 20);
    Tensor a = operand({shape[0], shape[1], depth});
    Tensor b = operand({shape[0], depth, shape[2]});
    Tensor output = blank(shape);
    real::matmul(a, b, output);
    expectEqual(output, tabulate(DType::F32, shape, [&](const Dims &i) {
                  int64_t sum = 0;
                  for (int64_t k = 0; k < depth; ++k)
                    sum += get(a, {i[0], i[1], k}) * get(b, {i[0], k, i[2]});
                  return sum;
                }));
  });
}

TEST(Real, Pool) {
  forEachSeed(200, [](Random &random) {
    Tensor input = randomFloats(random, random.shape(4, 7));
    auto [window, shape] = randomWindow(random, input.shape());
    Combine combine = random.pick({Combine::Add, Combine::Min, Combine::Max});
    Tensor output = blank(shape);
    real::pool(combine, input, window, output);
    // A window of nothing but padding gives an infinity, which saturates like the integers' limit.
    expectEqual(output.cast(DType::I16),
                plainPool(combine, input.cast(DType::I16), {0}, window, shape));
  });
}

TEST(Real, Reduce) {
  forEachSeed(200, [](Random &random) {
    Tensor input = randomFloats(random, random.shape(random.between(1, 5), 6));
    Combine combine = random.pick({Combine::Add, Combine::Min, Combine::Max});
    Tensor output = blank(someAxesOfOne(random, input.shape()));
    real::reduce(combine, input, output);
    expectEqual(output, plainReduction(combine, input, output.shape()));
  });
}

TEST(Real, Resize) {
  forEachSeed(100, [](Random &random) {
    Tensor input = randomFloats(random, random.shape(4, 7));
    int64_t taps = random.between(1, input.size(1));
    Dims positions(random.between(1, 12));
    std::ranges::generate(positions, [&] { return random.between(0, input.size(1) - taps); });
    Tensor weights = randomFloats(random, {std::ssize(positions), taps});
    Tensor output = blank(replaced(input.shape(), 1, weights.size(0)));
    real::resize(input, positions, weights, output);
    expectEqual(output, plainResize(input, positions, weights));
  });
}

TEST(Real, ElementwiseBroadcastsAndWorksInPlace) {
  forEachSeed(200, [](Random &random) {
    Dims shape = random.shape(random.between(1, 4), 7);
    Tensor output = randomFloats(random, shape);
    Tensor a = random.oneIn(3) ? output : randomFloats(random, someAxesOfOne(random, shape));
    Tensor b = randomFloats(random, someAxesOfOne(random, shape));
    auto combine = random.pick({Combine::Add, Combine::Sub, Combine::Mul, Combine::Min,
                                Combine::Max, Combine::Greater, Combine::Equal});
    Tensor expected = tabulate(DType::F32, shape, [&](const Dims &index) {
      return combined(combine, get(a.broadcast(shape), index), get(b.broadcast(shape), index));
    });
    real::elementwise(combine, a, b, output);
    expectEqual(output, expected);
  });
}

TEST(Real, Pointwise) {
  forEachSeed(100, [](Random &random) {
    Dims shape = {random.between(1, 90), random.between(1, 40)};
    auto list = [&] {
      return randomFloats(random, {random.oneIn(2) ? 1 : shape[1]}).toVector<float>();
    };
    Formula x;
    int function = random.pick({0, 1, 2});
    real::Pointwise step{list(), list(), std::array{x, clamp(x, -3, 20), x * x}.at(function), 2,
                         random.oneIn(2)};
    Tensor input = randomFloats(random, shape);
    Tensor addend = random.oneIn(3) ? Tensor() : randomFloats(random, someAxesOfOne(random, shape));
    Tensor output = blank(shape);
    step.run(input, addend, output);
    expectEqual(output, tabulate(DType::F32, shape, [&](const Dims &i) {
                  float added = addend ? 2 * get<float>(addend.broadcast(shape), i) : 0;
                  float y = get<float>(input, i) * step.scale[i[1] % step.scale.size()] +
                            step.bias[i[1] % step.bias.size()] + (step.addAfter ? 0 : added);
                  y = std::array{y, std::clamp(y, -3.0F, 20.0F), y * y}.at(function);
                  return y + (step.addAfter ? added : 0);
                }));
  });
}

TEST(Real, Extremes) {
  forEachSeed(50, [](Random &random) {
    Tensor tensor = randomView(random, DType::I16, random.shape(2, 90)).cast(DType::F32);
    auto [low, high] = std::ranges::minmax(tensor.values<float>());
    real::Extremes extremes = real::extremesOf(tensor);
    EXPECT_EQ(extremes.low, low);
    EXPECT_EQ(extremes.high, high);
    EXPECT_FALSE(extremes.hasNan);

    tensor.values<float>()[random.between(0, tensor.size() - 1)] = NAN;
    EXPECT_TRUE(real::extremesOf(tensor).hasNan);
  });
}

} // namespace
} // namespace dx::kernels
