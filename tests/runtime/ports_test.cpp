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

/// A port that has integers or booleans in the model.
proto::Port wholePort(int64_t size, proto::ElementType type, proto::ElementType storage,
                      int32_t zero = 0) {
  proto::Port port = portOf({size}, storage, {1}, {zero});
  port.set_type(type);
  return port;
}

template <class T = float>
Tensor stored(const proto::Port &port, const std::vector<T> &values) {
  Tensor result(storageOf(port), storedShapeOf(port));
  store(port, Tensor::of<T>(values, portShape(port)), result);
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

TEST(Ports, OffsetsComeOffBeforeRoundingAndBackAfterLoading) {
  proto::Port port = portOf({2, 2}, proto::U8, {0.5}, {10});
  port.add_offset(0.375);
  port.add_offset(-0.375);
  std::vector<float> values = {1.375, 0.625, -0.125, -0.375};
  Tensor given = Tensor::of<float>(values, {2, 2});
  Tensor codes(DType::U8, {2, 2});
  store(port, given, codes);
  EXPECT_THAT(codes.toVector<int32_t>(), ElementsAre(12, 12, 9, 10));
  EXPECT_EQ(load(port, codes).toVector<float>(), values);
  EXPECT_EQ(given.toVector<float>(), values) << "the caller's tensor has changed";
}

TEST(Ports, IntegersAreExactBeyondWhatAFloatHolds) {
  proto::Port port = wholePort(3, proto::I64, proto::I32);
  std::vector<int64_t> values = {(1 << 24) + 1, INT32_MAX, INT32_MIN + 1};
  Tensor codes = stored(port, values);
  EXPECT_EQ(codes.toVector<int64_t>(), values);
  EXPECT_EQ(load(port, codes).type(), DType::I64);
  EXPECT_EQ(load(port, codes).toVector<int64_t>(), values);
}

TEST(Ports, IntegersMustFitAroundTheZeroPoint) {
  proto::Port port = wholePort(2, proto::I64, proto::U8, 5);
  Tensor codes = stored<int64_t>(port, {-5, 250});
  EXPECT_THAT(codes.toVector<int32_t>(), ElementsAre(0, 255));
  EXPECT_THAT(load(port, codes).toVector<int64_t>(), ElementsAre(-5, 250));
  EXPECT_ERROR(stored<int64_t>(port, {-6, 0}), "holds the value -6");
  EXPECT_ERROR(stored<int64_t>(port, {0, 251}), "integers from -5 to 250");
  EXPECT_ERROR(stored<int64_t>(wholePort(1, proto::I64, proto::I32), {1LL << 32}),
               "holds the value 4294967296");
}

TEST(Ports, IntegersMayComeAsFloatsButNotAsFractions) {
  proto::Port port = wholePort(2, proto::I32, proto::I32);
  EXPECT_THAT(stored(port, {-3, 7}).toVector<int32_t>(), ElementsAre(-3, 7));
  EXPECT_ERROR(stored(port, {-3, 7.5}), "holds fractions");
  EXPECT_ERROR(stored(port, {NAN, 7}), "holds fractions");
  EXPECT_ERROR(stored(port, {INFINITY, 7}), "the NPU takes integers from");
}

TEST(Ports, BooleansAreOneForAnythingButZero) {
  proto::Port port = wholePort(4, proto::BOOL, proto::U8);
  Tensor codes = stored<int32_t>(port, {0, 1, -1, 256});
  EXPECT_THAT(codes.toVector<int32_t>(), ElementsAre(0, 1, 1, 1));
  EXPECT_EQ(load(port, codes).type(), DType::Bool);
  EXPECT_THAT(load(port, codes).toVector<int32_t>(), ElementsAre(0, 1, 1, 1));
}

TEST(Ports, OnlyTheHostKeepsOpenShapes) {
  proto::Port port = portOf({1, -1}, proto::I8, {1}, {0});
  EXPECT_ERROR(checkPort(port), "damaged");
  port.set_on_host(true);
  EXPECT_NO_THROW(checkPort(port));
}

TEST(Ports, RefusesDamagedDescriptions) {
  EXPECT_NO_THROW(checkPort(portOf({2, 3}, proto::I8, {1, 1, 1}, {0, 0, 0})));
  EXPECT_ERROR(checkPort(portOf({2, 3}, proto::I8, {1, 1}, {0, 0})), "damaged");
  EXPECT_ERROR(checkPort(portOf({2, 3}, proto::I8, {1}, {})), "damaged");
  EXPECT_ERROR(checkPort(portOf({-2, -3}, proto::I8, {1}, {0})), "damaged");
  proto::Port twoOffsets = portOf({2, 3}, proto::I8, {1}, {0});
  twoOffsets.add_offset(0.5);
  twoOffsets.add_offset(0.5);
  EXPECT_ERROR(checkPort(twoOffsets), "damaged");
}

} // namespace
} // namespace dx
