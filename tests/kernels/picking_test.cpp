// The kernels that floats and integers share. They have no loops for each instruction set.
#include "kernels/picking.h"
#include "tests/kernels/reference.h"

namespace dx::kernels {
namespace {

DType anyType(Random &random) {
  return random.pick({DType::U8, DType::I8, DType::I16, DType::I32, DType::F32});
}

/// Random values in a view that may have gaps.
Tensor anyView(Random &random, DType type, DimsRef shape) {
  return type == DType::F32 ? randomView(random, DType::I16, shape).cast(type)
                            : randomView(random, type, shape);
}

/// Expects `kernel` to fill a slice of the channels with `value(index)`, and to leave the others.
template <class Value>
void expectFills(Random &random, DType type, DimsRef shape, Value value,
                 llvm::function_ref<void(const Tensor &)> kernel) {
  size_t last = shape.size() - 1;
  int64_t first = random.between(0, 2);
  Tensor actual =
      anyView(random, type, replaced(shape, last, shape[last] + random.between(first, 2)));
  Tensor expected = actual.clone();
  expected.slice(last, first, shape[last]).assign(tabulate(type, shape, value));
  kernel(actual.slice(last, first, shape[last]));
  EXPECT_EQ(actual.toVector<int64_t>(), expected.toVector<int64_t>());
}

TEST(Picking, SelectBroadcastsAndTakesAnyValueButZeroAsTrue) {
  forEachSeed(200, [](Random &random) {
    Dims shape = random.shape(random.between(1, 4), 7);
    auto smaller = [&] {
      return Dims(llvm::map_range(shape, [&](int64_t size) { return random.oneIn(3) ? 1 : size; }));
    };
    DType conditionType = anyType(random);
    Tensor condition = tabulate(conditionType, smaller(),
                                [&](const Dims &) { return random.pick({0, 0, 1, -1, 256}); });
    DType type = anyType(random);
    Tensor a = anyView(random, type, smaller());
    Tensor b = anyView(random, type, smaller());
    auto chosen = [&](const Dims &index) {
      return get((get(condition.broadcast(shape), index) != 0 ? a : b).broadcast(shape), index);
    };
    expectFills(random, type, shape, chosen,
                [&](const Tensor &to) { select(condition, a, b, to); });
  });
}

TEST(Picking, SelectWorksInPlace) {
  for (size_t overwritten : {0, 1, 2}) {
    std::array operands = {Tensor::of<int32_t>({1, 0, 1}), Tensor::of<int32_t>({10, 20, 30}),
                           Tensor::of<int32_t>({-1, -2, -3})};
    select(operands[0], operands[1], operands[2], operands.at(overwritten));
    EXPECT_THAT(operands.at(overwritten).toVector<int32_t>(), testing::ElementsAre(10, -2, 30));
  }
}

TEST(Picking, GatherClampsItsIndices) {
  forEachSeed(200, [](Random &random) {
    DType type = anyType(random);
    Tensor table = anyView(random, type, random.shape(random.between(2, 4), 7));
    size_t axis = table.rank() - 2;
    int64_t rows = table.size(axis);
    Tensor indices = tabulate(DType::I32, {random.between(1, 9)}, [&](const Dims &) {
      return random.oneIn(5) ? randomValue(random, DType::I32) : random.between(-1, rows);
    });
    auto gathered = [&](const Dims &index) {
      int64_t row = std::clamp<int64_t>(get(indices, {index[axis]}), 0, rows - 1);
      return get(table, replaced(index, axis, row));
    };
    expectFills(random, type, replaced(table.shape(), axis, indices.size()), gathered,
                [&](const Tensor &to) { gather(table, indices, to); });
  });
}

TEST(Picking, KeepRowsCountsAndPacksEachBlock) {
  forEachSeed(200, [](Random &random) {
    DType type = anyType(random);
    Tensor input = anyView(random, type, random.shape(3, 7));
    int64_t last = input.channels() - 1;
    // Just below, at or just above the score of one row.
    int64_t threshold = get(input, {0, 0, last}) + random.between(-1, 1);
    auto packed = [&](const Dims &index) -> int64_t {
      Dims kept;
      for (int64_t row = 0; row < input.size(1); ++row)
        if (get(input, {index[0], row, last}) >= threshold)
          kept.push_back(row);
      if (index[1] == 0)
        return index[2] == 0 ? std::ssize(kept) : 0;
      return index[1] > std::ssize(kept) ? 0 : get(input, replaced(index, 1, kept[index[1] - 1]));
    };
    expectFills(random, type, replaced(input.shape(), 1, input.size(1) + 1), packed,
                [&](const Tensor &to) { keepRows(input, threshold, to); });
  });
}

TEST(Picking, ArgMaxOfFloats) {
  Tensor input = Tensor::of<float>({0.25, 0.5, 0.5, /**/ 0.75, -1, 0.5}, {2, 3});
  EXPECT_THAT(argMax(input, {2, 1}).toVector<int32_t>(), testing::ElementsAre(1, 0));
  EXPECT_THAT(argMax(input, {1, 3}).toVector<int32_t>(), testing::ElementsAre(1, 0, 0));
  EXPECT_THAT(argMax(input, {1, 1}).toVector<int32_t>(), testing::ElementsAre(3));
}

} // namespace
} // namespace dx::kernels
