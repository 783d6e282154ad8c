// Conflicts between accesses, against a comparison of their bytes one by one.
#include "support/access_log.h"
#include "tests/support/helpers.h"

#include <set>

namespace dx {
namespace {

struct Sample {
  Access access;
  std::set<int64_t> bytes;
};

/// Near the end of one of the log's pages. Strides often share a factor, as channel slices do.
Sample randomSample(Random &random) {
  Dims shape = random.shape(2, 4);
  Dims strides = {random.pick({0, 7, 48, 64, 32768}), random.pick({3, 8, 16})};
  int64_t address = 32768 * random.between(1, 2) + random.between(-90, 30);
  Sample sample{
      {random.oneIn(8), address, {random.between(1, 9), {shape, strides}}, random.oneIn(3)}};
  forEachIndex({shape[0], shape[1], sample.access.runs.length}, [&](const Dims &i) {
    sample.bytes.insert(address + i[0] * strides[0] + i[1] * strides[1] + i[2]);
  });
  return sample;
}

bool shareAByte(const Sample &a, const Sample &b) {
  return a.access.memory == b.access.memory &&
         llvm::any_of(a.bytes, [&](int64_t byte) { return b.bytes.contains(byte); });
}

TEST(AccessLog, OverlapIsExact) {
  int overlapping = 0;
  forEachSeed(20000, [&](Random &random) {
    Sample a = randomSample(random);
    Sample b = randomSample(random);
    EXPECT_EQ(a.access.end(), *a.bytes.rbegin() + 1);
    EXPECT_EQ(overlap(a.access, b.access), shareAByte(a, b));
    overlapping += shareAByte(a, b);
  });
  EXPECT_GT(overlapping, 1000);
}

TEST(AccessLog, FindsEachAgentsLastConflict) {
  forEachSeed(100, [](Random &random) {
    AccessLog log(3);
    std::vector<std::pair<Sample, int>> history;
    for (int64_t step = 0; step < 60; ++step) {
      Sample next = randomSample(random);
      Dims steps = {-1, -1, random.between(-1, step)};
      Dims expected = steps;
      for (auto [earlier, entry] : llvm::enumerate(history))
        if (auto &[old, agent] = entry;
            (old.access.writes || next.access.writes) && shareAByte(old, next))
          expected[agent] = std::max<int64_t>(expected[agent], earlier);
      log.raiseToConflicts(next.access, steps);
      ASSERT_EQ(steps, expected);
      history.emplace_back(next, random.between(0, 2));
      log.record(next.access, history.back().second, step);
    }
  });
}

} // namespace
} // namespace dx
