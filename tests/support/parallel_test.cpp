#include "support/parallel.h"
#include "tests/support/helpers.h"

#include <atomic>
#include <thread>

namespace dx {
namespace {

TEST(Parallel, VisitsEachIndexOnceAndRunsInnerLoopsOnTheCaller) {
  ThreadLimit limit(2);
  std::vector<std::atomic<int>> visits(100);
  parallelFor(10, [&](int64_t outer, int worker) {
    EXPECT_LT(worker, 2);
    EXPECT_EQ(threadCount(), 1);
    parallelFor(10, [&](int64_t inner, int) { ++visits[10 * outer + inner]; });
  });
  EXPECT_TRUE(llvm::all_of(visits, [](const auto &count) { return count == 1; }));
}

TEST(Parallel, LimitEndsWithItsScope) {
  ThreadLimit outer(3);
  {
    ThreadLimit inner(1);
    ThreadLimit unchanged(0);
    EXPECT_EQ(threadCount(), 1);
  }
  EXPECT_EQ(threadCount(), 3);
}

TEST(Parallel, ThrowsTheLowestIndexEvenIfItFailsLast) {
  ThreadLimit limit(2);
  std::atomic<bool> laterFailed = false;
  auto body = [&](int64_t index, int) {
    if (index == 7)
      laterFailed = true;
    // Bounded, in case OpenMP grants only one thread.
    for (int spins = 0; index == 3 && !laterFailed && spins < 100000; ++spins)
      std::this_thread::yield();
    if (index == 3 || index == 7)
      throw Error(std::format("index {}", index));
  };
  EXPECT_ERROR(parallelFor(50, body), "index 3");
}

TEST(Parallel, CollectsInOrderUpToAFailure) {
  for (int threads : {1, 2}) {
    ThreadLimit limit(threads);
    Dims latest(threads);
    Dims collected;
    auto work = [&](int64_t index, int worker) {
      if (index == 30)
        throw Error("thirty");
      latest[worker] = index;
    };
    auto collect = [&](int64_t, int worker) { collected.push_back(latest[worker]); };
    EXPECT_ERROR(parallelForOrdered(50, work, collect), "thirty");
    EXPECT_EQ(collected, identityOrder(30));
  }
}

} // namespace
} // namespace dx
