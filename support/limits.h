// Past these, an input is refused before it can take all the time or memory. docs/limits.md lists
// them.
#pragma once

#include "support/shape.h"

namespace dx {

constexpr int64_t kMostValues = int64_t{1} << 32;
constexpr int64_t kMostNodes = 1'000'000;
constexpr int64_t kMostLoopTrips = 10'000'000;
constexpr int64_t kMostMacs = 10'000'000'000'000;
constexpr int64_t kMostTiles = 1'000'000;
constexpr int64_t kMostCommands = 10'000'000;
constexpr int kMostConfigDepth = 64;

/// Throws if a tensor has too many values. `what` names it, as "its result" does.
void checkSize(const std::string &what, DimsRef shape);

} // namespace dx
