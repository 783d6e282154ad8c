// The NPU's integer arithmetic, as far as the compiler and the kernels must agree on it.
#pragma once

#include <cstdint>
#include <limits>

namespace dx {

/// One row of a list of rescales: `((x + offset) * multiplier + 2^shift / 2) >> shift`.
struct Rescale {
  static constexpr int kWords = 3;
  static constexpr int kMaxShift = 62;

  int32_t offset;
  int32_t multiplier;
  int32_t shift;
};

/// A table has int16 knots, 2^kTableFractionBits inputs apart, across the range of int16. Its
/// result is interpolated, and keeps that many bits of fraction.
constexpr int kTableKnots = 513;
constexpr int kTableFractionBits = 7;

/// The scalar settings of the output stage.
struct StageSettings {
  static constexpr int kMaxLeftShift = 15;

  /// Applied before the first rescale, so that its offset can be finer than one input step.
  int64_t leftShift = 0;
  int64_t low = std::numeric_limits<int32_t>::min();
  int64_t high = std::numeric_limits<int32_t>::max();
  /// Whether the addend joins after the clamp and the table, and not before them.
  bool addAfter = false;
  int64_t zeroPoint = 0;

  bool operator==(const StageSettings &) const = default;
};

/// How the vector engine combines values. Comparisons give 1 or 0, and ArgMax the position of the
/// first of the largest.
enum class Combine : uint8_t { Add, Sub, Mul, Min, Max, Greater, Equal, ArgMax };
constexpr int kCombines = 8;

/// Whether any number of values can be combined so, in any order.
constexpr bool isFold(Combine combine) {
  return combine == Combine::Add || combine == Combine::Min || combine == Combine::Max;
}

constexpr bool isComparison(Combine combine) {
  return combine == Combine::Greater || combine == Combine::Equal;
}

} // namespace dx
