#include "runtime/ports.h"
#include "tests/support/helpers.h"

#include <cmath>

namespace dx {
namespace {

using testing::ElementsAre;

proto::Port portOf(DimsRef shape, proto::ElementType type, std::vector<double> scales,
                   std::vector<int32_t> zeros) {
  proto::Port port;
  port.mutable_shape()->Add(shape.begin(), shape.end());
  port.set_storage(type);
  port.mutable_scale()->Add(scales.begin(), scales.end());
  port.mutable_zero_point()->Add(zeros.begin(), zeros.end());
  return port;
}

Tensor stored(const proto::Port &port, llvm::ArrayRef<float> values) {
  Tensor result(storageOf(port), storedShapeOf(port));
  store(port, Tensor::of(values, portShape(port)), result);
  return result;
}

TEST(Ports, RoundHalvesToEvenBeforeTheZeroPointAndSaturate) {
  std::vector<float> values = {0.25, 0.75, -0.25, -0.8, 1e30, -INFINITY};
  auto codes = [&](proto::ElementType type) {
    return stored(portOf({6}, type, {0.5}, {3}), values).toVector<int32_t>();
  };
  EXPECT_THAT(codes(proto::U8), ElementsAre(3, 5, 3, 1, 255, 0));
  EXPECT_THAT(codes(proto::I8), ElementsAre(3, 5, 3, 1, 127, -128));
  EXPECT_THAT(codes(proto::I16), ElementsAre(3, 5, 3, 1, 32767, -32768));
  EXPECT_THAT(codes(proto::I32), ElementsAre(3, 5, 3, 1, INT32_MAX, INT32_MIN));
}

TEST(Ports, WordsKeepLargeValues) {
  EXPECT_THAT(stored(portOf({2}, proto::I32, {1}, {0}), {5000001, -1e9}).toVector<int32_t>(),
              ElementsAre(5000001, -1000000000));
}

TEST(Ports, ChannelsLastWithAScaleForEachChannel) {
  // Long enough to pass the end of the repeated scales, and not a multiple of them.
  proto::Port port = portOf({1, 3, 101}, proto::I16, {1, 0.5, 0.25}, {0, 10, -10});
  port.set_channels_last(true);
  std::vector<float> values(303);
  std::iota(values.begin(), values.end(), 0);
  std::vector<int32_t> expected;
  for (int i = 0; i < 101; ++i)
    expected.insert(expected.end(), {i, 2 * (101 + i) + 10, 4 * (202 + i) - 10});

  Tensor codes = stored(port, values);
  EXPECT_EQ(codes.shape(), (Dims{1, 101, 3}));
  EXPECT_EQ(codes.toVector<int32_t>(), expected);
  EXPECT_EQ(load(port, codes).shape(), (Dims{1, 3, 101}));
  EXPECT_EQ(load(port, codes).toVector<float>(), values);
}

TEST(Ports, RefusesDamagedDescriptions) {
  EXPECT_NO_THROW(checkPort(portOf({2, 3}, proto::I8, {1, 1, 1}, {0, 0, 0})));
  EXPECT_ERROR(checkPort(portOf({2, 3}, proto::I8, {1, 1}, {0, 0})), "damaged");
  EXPECT_ERROR(checkPort(portOf({2, 3}, proto::I8, {1}, {})), "damaged");
  EXPECT_ERROR(checkPort(portOf({-2, -3}, proto::I8, {1}, {0})), "damaged");
}

} // namespace
} // namespace dx
