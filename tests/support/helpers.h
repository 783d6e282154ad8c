// What the suites of several folders share.
#pragma once

#include "support/error.h"
#include "support/files.h"
#include "support/shape.h"

#include <gmock/gmock.h>

#include <random>

/// Expects the statement to throw an Error whose message contains `text`.
#define EXPECT_ERROR(statement, text)                                                              \
  EXPECT_THAT([&] { static_cast<void>(statement); },                                               \
              testing::ThrowsMessage<dx::Error>(testing::HasSubstr(text)))

namespace dx {

/// Gives the same numbers with every standard library, which std's distributions do not.
class Random {
public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  /// Both ends are included.
  int64_t between(int64_t low, int64_t high) {
    return low + static_cast<int64_t>(engine_() % static_cast<uint64_t>(high - low + 1));
  }
  bool oneIn(int64_t count) { return between(1, count) == 1; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[between(0, std::ssize(choices) - 1)];
  }
  Dims shape(size_t rank, int64_t largest) {
    Dims sizes(rank);
    for (int64_t &size : sizes)
      size = between(1, largest);
    return sizes;
  }
  Dims order(size_t rank) {
    Dims axes = identityOrder(rank);
    for (int64_t last = std::ssize(axes) - 1; last > 0; --last)
      std::swap(axes[last], axes[between(0, last)]);
    return axes;
  }

private:
  std::mt19937_64 engine_;
};

/// Calls `body(random)` with each seed below `count`. Stops at a failure, and names its seed.
template <class Body>
void forEachSeed(int count, Body body) {
  for (int seed = 0; seed < count && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(std::format("seed {}", seed));
    Random random(seed);
    body(random);
  }
}

/// Calls `visit(index)` for each coordinate, in row-major order.
template <class Visit>
void forEachIndex(DimsRef shape, Visit visit) {
  Dims index(shape.size(), 0);
  do
    visit(std::as_const(index));
  while (nextIndex(index, shape));
}

} // namespace dx
