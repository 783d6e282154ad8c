// The cores' SRAMs, while a schedule is built in order. Free bytes remember when they became free.
// So a load can be given bytes that were idle long before its turn, and can start that early.
#pragma once

#include "codegen/schedule/problem.h"

namespace dx {

class Arena {
public:
  struct Place {
    int64_t address;
    /// The cycle from which it is free.
    int64_t time;
  };

  explicit Arena(const Machine &machine);

  /// The lowest or the highest place that is free in all of `cores` by the cycle `wanted`, or else
  /// the one that is free soonest.
  std::optional<Place> find(uint32_t cores, int64_t bytes, int64_t wanted, bool fromTop) const;
  /// These very bytes, if they are free.
  std::optional<Place> at(uint32_t cores, Span bytes) const;
  /// The place whose owners have the lowest total price. Nothing if that is infinite.
  std::optional<Span> findCheapest(uint32_t cores, int64_t bytes,
                                   llvm::function_ref<double(size_t)> price) const;
  llvm::SmallVector<size_t> owners(Span bytes, uint32_t cores) const;

  void take(const Schedule::Region &region, size_t owner);
  void release(const Schedule::Region &region, int64_t time);

private:
  static constexpr int64_t kTaken = std::numeric_limits<int64_t>::max();

  struct Segment {
    Span bytes;
    /// When it became free, or kTaken.
    int64_t time = 0;
    size_t owner = 0;
  };
  /// In order, with no gaps.
  using Segments = std::vector<Segment>;

  /// With the latest time that any of the cores has.
  Segments overlaid(uint32_t cores) const;
  void assign(uint32_t cores, const Segment &segment);

  int64_t capacity_;
  std::vector<Segments> srams_;
};

} // namespace dx
