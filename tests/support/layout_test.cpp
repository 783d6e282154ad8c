// The layout algebra against its laws, and the views that derive from it.
#include "support/tensor.h"
#include "support/tilers.h"
#include "tests/support/helpers.h"

#include "llvm/ADT/Sequence.h"

namespace dx {
namespace {

/// No two coordinates share an offset. Axes lie in any order, some with gaps between them.
Layout randomLayout(Random &random) {
  Dims shape = random.shape(random.between(1, 4), 6);
  Dims strides(shape.size());
  int64_t next = 1;
  for (int64_t axis : random.order(shape.size())) {
    strides[axis] = next * random.pick({1, 1, 1, 2, 3});
    next = strides[axis] * shape[axis];
  }
  return {shape, strides};
}

/// With the first mode fastest, as the algebra counts.
Dims offsetsOf(const Layout &layout) {
  Dims offsets;
  for (int64_t i = 0; i < layout.size(); ++i)
    offsets.push_back(layout(i));
  return offsets;
}

/// With the last axis fastest, as tensors count.
Dims rowMajorOffsets(const Layout &layout) {
  Dims offsets;
  forEachIndex(layout.shape(), [&](const Dims &i) { offsets.push_back(layout.offsetOf(i)); });
  return offsets;
}

Dims sorted(Dims values) {
  std::ranges::sort(values);
  return values;
}

TEST(Layout, NestedModes) {
  Layout inner({2, 2}, {24, 2});
  Layout layout = Layout::tuple({inner, Layout({3}, {8})});
  EXPECT_EQ(layout.str(), "((2,2),3):((24,2),8)");
  EXPECT_EQ(offsetsOf(layout), (Dims{0, 24, 2, 26, 8, 32, 10, 34, 16, 40, 18, 42}));
  EXPECT_EQ(layout.cosize(), 43);
  EXPECT_THAT(Layout::tuple({layout, inner}).modes(), testing::ElementsAre(layout, inner));
}

TEST(Layout, CoalescingKeepsTheFunction) {
  EXPECT_EQ(coalesce(Layout({2, 1, 6, 2}, {1, 9, 2, 13})).str(), "(12,2):(1,13)");
  forEachSeed(500, [](Random &random) {
    Layout layout = randomLayout(random);
    EXPECT_EQ(offsetsOf(coalesce(layout)), offsetsOf(layout));
    EXPECT_EQ(coalesce(coalesce(layout)), coalesce(layout));
  });
}

TEST(Layout, CompositionIsOneFunctionOfTheOther) {
  int composed = 0;
  forEachSeed(20000, [&](Random &random) {
    Layout a = randomLayout(random);
    Layout b = randomLayout(random);
    std::optional<Layout> result = compose(a, b);
    if (b.cosize() > a.size() || !result)
      return;
    ++composed;
    Dims expected(llvm::map_range(offsetsOf(b), a));
    EXPECT_EQ(offsetsOf(*result), expected) << a.str() << " of " << b.str();
  });
  EXPECT_GT(composed, 2000);
}

TEST(Layout, ComplementCoversEachOffsetOnce) {
  forEachSeed(500, [](Random &random) {
    Layout layout = randomLayout(random);
    int64_t extent = random.between(1, 3 * layout.cosize());
    Layout rest = complement(layout, extent).value();
    Dims all = sorted(offsetsOf(Layout::tuple({layout, rest})));
    EXPECT_GE(std::ssize(all), extent);
    EXPECT_EQ(all, identityOrder(all.size()));
    EXPECT_EQ(offsetsOf(rest), sorted(offsetsOf(rest)));
  });
  EXPECT_EQ(complement(Layout({2, 2}, {1, 3}), 12), std::nullopt);
}

TEST(Layout, DivisionRegroupsTheSameElements) {
  EXPECT_EQ(divide(Layout({10}, {3}), Layout({4}, {1})).value().str(), "(4,3):(3,12)");
  int divided = 0;
  forEachSeed(10000, [&](Random &random) {
    Layout layout = randomLayout(random);
    Layout tile = randomLayout(random);
    std::optional<Layout> result = divide(layout, tile);
    if (!result || result->size() != layout.size())
      return;
    ++divided;
    EXPECT_EQ(sorted(offsetsOf(*result)), sorted(offsetsOf(layout)));
    EXPECT_EQ(offsetsOf(result->modes()[0]), Dims(llvm::map_range(offsetsOf(tile), layout)));
  });
  EXPECT_GT(divided, 500);
}

/// The same leaves, with some neighbours nested into one mode.
Layout nested(const Layout &layout, Random &random) {
  llvm::SmallVector<Layout, 2> modes = layout.modes();
  for (size_t i = modes.size() - 1; i > 0; --i)
    if (random.between(0, 2) == 0) {
      modes[i - 1] = Layout::tuple({modes[i - 1], modes[i]});
      modes.erase(modes.begin() + i);
    }
  return Layout::tuple(modes);
}

Dims modeSizes(const Layout &layout) {
  return Dims(llvm::map_range(layout.modes(), [](const Layout &mode) { return mode.size(); }));
}

/// Layouts of one or two leaves, for some of the first modes.
std::vector<Layout> randomTiler(const Layout &layout, Random &random) {
  std::vector<Layout> tiler(random.between(1, std::ssize(layout.modes())));
  for (Layout &tile : tiler)
    tile = random.between(0, 3) == 0 ? Layout({2, 2}, {random.pick({2, 4}), 1})
                                     : Layout({random.between(1, 4)}, {random.pick({1, 1, 2})});
  return tiler;
}

/// The four forms of a divide or a product hold the same modes, of which `count` were split.
void expectRegrouped(size_t count, const Layout &logical, const Layout &zipped, const Layout &tiled,
                     const Layout &flat) {
  llvm::SmallVector<Layout, 2> first;
  llvm::SmallVector<Layout, 2> second = logical.modes();
  for (Layout &mode : llvm::MutableArrayRef(second).take_front(count)) {
    ASSERT_EQ(mode.modes().size(), 2);
    first.push_back(mode.modes()[0]);
    mode = mode.modes()[1];
  }
  EXPECT_EQ(zipped, Layout::tuple({Layout::tuple(first), Layout::tuple(second)}));
  EXPECT_EQ(flat, Layout::tuple(llvm::to_vector(llvm::concat<Layout>(first, second))));
  second.insert(second.begin(), Layout::tuple(first));
  EXPECT_EQ(tiled, Layout::tuple(second));
}

TEST(Tilers, CoordinatesAndOffsetsAreInverses) {
  forEachSeed(300, [](Random &random) {
    Dims shape = random.shape(random.between(1, 4), 5);
    Layout layout = nested(transposed(Layout::rowMajor(shape), random.order(shape.size())), random);
    forEachIndex(modeSizes(layout), [&](const Dims &coordinate) {
      int64_t offset = crd2idx(coordinate, layout);
      int64_t index = 0;
      for (auto [position, size] :
           llvm::zip(llvm::reverse(coordinate), Dims(llvm::reverse(modeSizes(layout)))))
        index = index * size + position;
      EXPECT_EQ(offset, layout(index));
      EXPECT_EQ(idx2crd(offset, layout), coordinate);
    });
  });
}

TEST(Tilers, DividesSplitEachModeAndRegroup) {
  std::vector<Layout> example = {Layout({3}, {3}), Layout({2, 4}, {1, 8})};
  Layout matrix = Layout::tuple({Layout({9}, {59}), Layout({4, 8}, {13, 1})});
  EXPECT_EQ(zippedDivide(matrix, example).value().str(),
            "((3,(2,4)),(3,(2,2))):((177,(13,2)),(59,(26,1)))");
  EXPECT_EQ(zippedDivide(Layout({9}, {1}), example), std::nullopt);
  int divided = 0;
  forEachSeed(5000, [&](Random &random) {
    Layout layout = nested(randomLayout(random), random);
    std::vector<Layout> tiler = randomTiler(layout, random);
    std::optional<Layout> result = logicalDivide(layout, tiler);
    if (!result)
      return;
    expectRegrouped(tiler.size(), *result, zippedDivide(layout, tiler).value(),
                    tiledDivide(layout, tiler).value(), flatDivide(layout, tiler).value());
    if (result->size() != layout.size())
      return;
    ++divided;
    EXPECT_EQ(sorted(offsetsOf(*result)), sorted(offsetsOf(layout)));
    for (auto [split, mode, tile] : llvm::zip(result->modes(), layout.modes(), tiler))
      EXPECT_EQ(offsetsOf(split.modes()[0]), Dims(llvm::map_range(offsetsOf(tile), mode)));
  });
  EXPECT_GT(divided, 500);
}

TEST(Tilers, RepeatsAreDisjointAndFollowThePattern) {
  EXPECT_EQ(repeat(Layout({2, 2}, {4, 1}), Layout({6}, {1})).value().str(),
            "((2,2),(2,3)):((4,1),(2,8))");
  int repeated = 0;
  forEachSeed(2000, [&](Random &random) {
    Layout block = randomLayout(random);
    Layout pattern = randomLayout(random);
    std::optional<Layout> result = repeat(block, pattern);
    if (!result || result->size() > 5000)
      return;
    ++repeated;
    EXPECT_EQ(offsetsOf(result->modes()[0]), offsetsOf(block));
    Layout room = complement(block, int64_t{1} << 40).value();
    EXPECT_EQ(offsetsOf(result->modes()[1]), Dims(llvm::map_range(offsetsOf(pattern), room)));
    Dims all = sorted(offsetsOf(*result));
    EXPECT_EQ(std::ranges::adjacent_find(all), all.end());
  });
  EXPECT_GT(repeated, 500);
}

TEST(Tilers, ProductsRepeatEachModeAndRegroup) {
  int multiplied = 0;
  forEachSeed(2000, [&](Random &random) {
    Layout layout = nested(randomLayout(random), random);
    std::vector<Layout> tiler = randomTiler(layout, random);
    std::optional<Layout> result = logicalProduct(layout, tiler);
    if (!result)
      return;
    ++multiplied;
    for (auto [both, mode, pattern] : llvm::zip(result->modes(), layout.modes(), tiler))
      EXPECT_EQ(both, repeat(mode, pattern));
    expectRegrouped(tiler.size(), *result, zippedProduct(layout, tiler).value(),
                    tiledProduct(layout, tiler).value(), flatProduct(layout, tiler).value());
  });
  EXPECT_GT(multiplied, 500);
}

TEST(Tilers, BlockedCopiesAreNeighboursAndRakedOnesInterleave) {
  EXPECT_EQ(blockedProduct(Layout({2, 5}, {5, 1}), Layout({3, 4}, {1, 3})).value().str(),
            "((2,3),(5,4)):((5,10),(1,30))");
  int multiplied = 0;
  forEachSeed(1000, [&](Random &random) {
    Layout block = nested(randomLayout(random), random);
    Layout pattern = nested(randomLayout(random), random);
    std::optional<Layout> whole = repeat(block, pattern);
    if (!whole)
      return;
    ++multiplied;
    Layout blocked = blockedProduct(block, pattern).value();
    Layout raked = rakedProduct(block, pattern).value();
    int64_t element = random.between(0, block.size() - 1);
    int64_t copy = random.between(0, pattern.size() - 1);
    int64_t offset = crd2idx({element, copy}, *whole);
    Dims sizes = modeSizes(block);
    Dims counts = modeSizes(pattern);
    sizes.resize(blocked.modes().size(), 1);
    counts.resize(sizes.size(), 1);
    Dims inBlocked;
    Dims inRaked;
    for (auto [size, count] : llvm::zip(sizes, counts)) {
      inBlocked.push_back(copy % count * size + element % size);
      inRaked.push_back(element % size * count + copy % count);
      element /= size;
      copy /= count;
    }
    EXPECT_EQ(crd2idx(inBlocked, blocked), offset);
    EXPECT_EQ(crd2idx(inRaked, raked), offset);
  });
  EXPECT_GT(multiplied, 200);
}

TEST(Tilers, LocalTilesAndPartitionsCrossAtOneElement) {
  forEachSeed(1000, [](Random &random) {
    Layout layout = randomLayout(random);
    std::vector<Layout> tiler;
    Dims element;
    Dims tile;
    Dims place;
    for (int64_t size : layout.shape()) {
      int64_t step = random.between(1, size);
      tiler.push_back(Layout({step}, {1}));
      element.push_back(random.between(0, size - 1));
      tile.push_back(element.back() / step);
      place.push_back(element.back() % step);
    }
    Sublayout one = localTile(layout, tiler, tile).value();
    Sublayout share = localPartition(layout, tiler, place).value();
    EXPECT_EQ(one.offset + crd2idx(place, one.layout), layout.offsetOf(element));
    EXPECT_EQ(share.offset + crd2idx(tile, share.layout), layout.offsetOf(element));
    EXPECT_EQ(Layout::tuple({one.layout, share.layout}), zippedDivide(layout, tiler));
  });
}

TEST(Views, TransposeCropAndBroadcast) {
  Layout layout = Layout::rowMajor({2, 1, 6});
  EXPECT_EQ(transposed(layout, {2, 0, 1}).str(), "(6,2,1):(1,6,6)");
  EXPECT_EQ(rowMajorOffsets(cropped(layout, {2, 1, 2}, {1, 1, 4})), (Dims{0, 4, 6, 10}));
  EXPECT_EQ(broadcasted(layout, {3, 2, 5, 6}).str(), "(3,2,5,6):(0,6,0,1)");
}

TEST(Views, ReshapeSucceedsExactlyWhenStridesCanExpressIt) {
  forEachSeed(3000, [](Random &random) {
    Layout layout = randomLayout(random);
    Dims shape = {layout.size()};
    for (int64_t factor : random.shape(3, 6))
      if (shape[0] % factor == 0) {
        shape[0] /= factor;
        shape.push_back(factor);
      }
    // Only one step along each axis could be its stride.
    Dims offsets = rowMajorOffsets(layout);
    Dims strides = Layout::rowMajor(shape).strides();
    for (int64_t &stride : strides)
      stride = offsets[stride % layout.size()];
    std::optional<Layout> result = reshaped(layout, shape);
    ASSERT_EQ(result.has_value(), rowMajorOffsets({shape, strides}) == offsets);
    if (result) {
      EXPECT_EQ(result->shape(), shape);
      EXPECT_EQ(rowMajorOffsets(*result), offsets);
    }
  });
}

TEST(Views, RunsAndJointCoalescingKeepTheOrder) {
  forEachSeed(1000, [](Random &random) {
    Layout layout = randomLayout(random);
    Dims offsets = rowMajorOffsets(layout);
    EXPECT_EQ(isDense(layout), offsets == identityOrder(offsets.size()));
    Runs runs(layout);
    Dims visited;
    runs.forEach([&](int64_t at) { llvm::append_range(visited, llvm::seq(at, at + runs.length)); });
    EXPECT_EQ(visited, offsets);

    Layout dense = Layout::rowMajor(layout.shape());
    coalesceTogether({&layout, &dense});
    EXPECT_EQ(layout.shape(), dense.shape());
    EXPECT_EQ(rowMajorOffsets(layout), offsets);
    EXPECT_EQ(rowMajorOffsets(dense), identityOrder(offsets.size()));
  });
}

TEST(Views, WindowsOverlapOrLeaveGaps) {
  Layout rows({2, 10}, {40, 3});
  EXPECT_EQ(windowed(rows, 1, 4, 2), Layout({2, 4, 4}, {40, 6, 3}));
  EXPECT_EQ(windowed(rows, 1, 2, 5), Layout({2, 2, 2}, {40, 15, 3}));
}

TEST(Views, ATileIsFoundByItsIndex) {
  auto [layout, offset] = tileAt(Layout::rowMajor({6, 8}), {2, 4}, {2, 1});
  EXPECT_EQ(layout, Layout({2, 4}, {8, 1}));
  EXPECT_EQ(offset, 4 * 8 + 4);
}

TEST(Views, TilesAreSmallerAtTheEdges) {
  EXPECT_EQ(tilesOf({5, 3, 1}, {4, 2, 9}), (std::vector<Box>{{{0, 0, 0}, {4, 2, 1}},
                                                             {{0, 2, 0}, {4, 1, 1}},
                                                             {{4, 0, 0}, {1, 2, 1}},
                                                             {{4, 2, 0}, {1, 1, 1}}}));
  EXPECT_EQ(tilesOf({2, 3}, {1, 3}), (std::vector<Box>{{{0, 0}, {1, 3}}, {{1, 0}, {1, 3}}}));
}

TEST(Tensor, CopiesAnyView) {
  forEachSeed(500, [](Random &random) {
    Layout layout = randomLayout(random);
    Tensor memory = Tensor::of<int64_t>(identityOrder(layout.cosize()))
                        .cast(random.pick({DType::I16, DType::I32, DType::I64, DType::F32}));
    EXPECT_EQ(memory.view(layout).toVector<int64_t>(), DimsRef(rowMajorOffsets(layout)).vec());
  });
}

TEST(Tensor, SlicesShareMemoryAndConcatenate) {
  Tensor tensor = Tensor::of<uint8_t>({1, 2, 3, 4, 5, 6}, {2, 3});
  tensor.slice(1, 1, 1).assign(Tensor::filled(DType::U8, {}, 9));
  EXPECT_THAT(concatenate({tensor.slice(1, 2, 1), tensor}, 1).toVector<int32_t>(),
              testing::ElementsAre(3, 1, 9, 3, 6, 4, 9, 6));
}

TEST(Tensor, CastsSaturateAndTruncate) {
  Tensor values = Tensor::of<float>({-1e20, -1.9, 0, 0.5, 200, 1e20});
  EXPECT_THAT(values.toVector<int8_t>(), testing::ElementsAre(-128, -1, 0, 0, 127, 127));
  EXPECT_THAT(values.toVector<int32_t>(),
              testing::ElementsAre(INT32_MIN, -1, 0, 0, 200, INT32_MAX));
  EXPECT_THAT(values.cast(DType::Bool).toVector<int32_t>(), testing::ElementsAre(1, 1, 0, 1, 1, 1));
}

} // namespace
} // namespace dx
