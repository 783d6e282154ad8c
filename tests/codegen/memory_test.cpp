#include "codegen/schedule/arena.h"

#include <gmock/gmock.h>

#include <cmath>

namespace dx {
namespace {

TEST(Area, HoldsAViewTightly) {
  // Channels 2 to 4 of two rows of an image of 5 x 8 channels.
  Placement slice{.offset = 42, .layout = {{2, 5, 3}, {40, 8, 1}}};
  EXPECT_EQ(areaOf(slice, 8), (Area{{5, 15}, {2, 5}}));
  // A run that passes the end of a row has all the columns.
  EXPECT_EQ(areaOf({.offset = 6, .layout = {{4}, {1}}}, 8), (Area{{0, 2}, {0, 8}}));
}

TEST(Area, JoinsOnlyWhatMakesARectangle) {
  EXPECT_THAT(joinAreas({{{2, 4}, {4, 8}}, {{0, 2}, {0, 8}}, {{2, 4}, {0, 4}}, {{4, 6}, {0, 4}}}),
              testing::UnorderedElementsAre(Area{{0, 4}, {0, 8}}, Area{{4, 6}, {0, 4}}));
}

class ArenaTest : public testing::Test {
protected:
  std::pair<int64_t, int64_t> find(uint32_t cores, int64_t bytes, int64_t wanted,
                                   bool fromTop = false) {
    Arena::Place place = arena_.find(cores, bytes, wanted, fromTop).value_or(Arena::Place{-1, -1});
    return {place.address, place.time};
  }

  Arena arena_{{.cores = 2, .sramBytes = 1024}};
};

TEST_F(ArenaTest, PassesOverMemoryThatIsFreeTooLate) {
  arena_.release({1, 0, 512}, 100);
  arena_.release({1, 512, 256}, 50);
  EXPECT_THAT(find(1, 256, 100), testing::Pair(0, 100));
  EXPECT_THAT(find(1, 256, 99), testing::Pair(512, 50));
  EXPECT_THAT(find(1, 512, 0), testing::Pair(512, 50));
  EXPECT_THAT(find(1, 64, 100, /*fromTop=*/true), testing::Pair(960, 0));
}

TEST_F(ArenaTest, FindsOneAddressForSeveralCores) {
  arena_.take({1, 0, 256}, 7);
  arena_.take({2, 384, 256}, 8);
  EXPECT_THAT(find(1, 256, 0), testing::Pair(256, 0));
  EXPECT_THAT(find(3, 256, 0), testing::Pair(640, 0));
  EXPECT_THAT(find(3, 448, 0), testing::Pair(-1, -1));
}

TEST_F(ArenaTest, DrivesOutTheCheapestNeighbours) {
  for (size_t owner = 0; owner < 4; ++owner)
    arena_.take({1, static_cast<int64_t>(owner) * 256, 256}, owner);
  std::array prices = {1.0, double{INFINITY}, 2.0, 3.0};
  auto price = [&](size_t owner) { return prices.at(owner); };
  EXPECT_EQ(arena_.findCheapest(1, 512, price), (Span{512, 1024}));
  EXPECT_THAT(arena_.owners({512, 1024}, 1), testing::ElementsAre(2, 3));
  EXPECT_EQ(arena_.findCheapest(1, 768, price), std::nullopt);
}

} // namespace
} // namespace dx
