#include "codegen/schedule/arena.h"

#include <cmath>
#include <deque>

namespace dx {

/// Free neighbours join while they are under this share of SRAM, which keeps the lists short.
static constexpr int64_t kSmallestShare = 256;

Arena::Arena(const Machine &machine)
    : capacity_(machine.sramBytes), srams_(machine.cores, {{{0, capacity_}}}) {}

Arena::Segments Arena::overlaid(uint32_t cores) const {
  Segments result = srams_[std::countr_zero(cores)];
  for (cores &= cores - 1; cores != 0; cores &= cores - 1) {
    Segments before = std::exchange(result, {});
    const Segments &sram = srams_[std::countr_zero(cores)];
    for (auto a = before.cbegin(), b = sram.cbegin(); a != before.cend();) {
      Span both = a->bytes & b->bytes;
      result.push_back({both, std::max(a->time, b->time)});
      a += a->bytes.end == both.end ? 1 : 0;
      b += b->bytes.end == both.end ? 1 : 0;
    }
  }
  return result;
}

std::optional<Arena::Place> Arena::find(uint32_t cores, int64_t bytes, int64_t wanted,
                                        bool fromTop) const {
  Segments segments = overlaid(cores);
  if (fromTop)
    std::ranges::reverse(segments);
  Place best{0, kTaken};
  // A window slides over the segments. These are the ones in it that no later one outlasts.
  std::deque<size_t> latest;
  int64_t covered = 0;
  for (size_t first = 0, end = 0; first < segments.size() && best.time > wanted; ++first) {
    for (; covered < bytes && end < segments.size(); covered += segments[end++].bytes.size()) {
      while (!latest.empty() && segments[latest.back()].time <= segments[end].time)
        latest.pop_back();
      latest.push_back(end);
    }
    if (covered < bytes)
      break;
    Span start = segments[first].bytes;
    if (segments[latest.front()].time < best.time)
      best = {fromTop ? start.end - bytes : start.begin, segments[latest.front()].time};
    covered -= start.size();
    if (latest.front() == first)
      latest.pop_front();
  }
  return best.time == kTaken ? std::nullopt : std::optional(best);
}

std::optional<Arena::Place> Arena::at(uint32_t cores, Span bytes) const {
  int64_t time = bytes.end > capacity_ ? kTaken : 0;
  for (const Segment &segment : overlaid(cores))
    time = (segment.bytes & bytes).size() > 0 ? std::max(time, segment.time) : time;
  return time == kTaken ? std::nullopt : std::optional(Place{bytes.begin, time});
}

llvm::SmallVector<size_t> Arena::owners(Span bytes, uint32_t cores) const {
  llvm::SmallVector<size_t> found;
  for (; cores != 0; cores &= cores - 1) {
    const Segments &sram = srams_[std::countr_zero(cores)];
    auto segment =
        llvm::partition_point(sram, [&](const Segment &s) { return s.bytes.end <= bytes.begin; });
    for (; segment != sram.end() && segment->bytes.begin < bytes.end; ++segment)
      if (segment->time == kTaken && !llvm::is_contained(found, segment->owner))
        found.push_back(segment->owner);
  }
  return found;
}

std::optional<Span> Arena::findCheapest(uint32_t cores, int64_t bytes,
                                        llvm::function_ref<double(size_t)> price) const {
  std::optional<Span> best;
  double lowest = INFINITY;
  bool afterOwner = true;
  for (const Segment &start : overlaid(cores)) {
    if (!std::exchange(afterOwner, start.time == kTaken) || start.bytes.begin + bytes > capacity_)
      continue;
    Span place{start.bytes.begin, start.bytes.begin + bytes};
    double total = 0;
    for (size_t owner : owners(place, cores))
      total += price(owner);
    if (total < lowest)
      std::tie(best, lowest) = std::pair(place, total);
  }
  return best;
}

void Arena::assign(uint32_t cores, const Segment &segment) {
  auto joins = [&](const Segment &a, const Segment &b) {
    return a.time != kTaken && b.time != kTaken &&
           (a.time == b.time || (a.bytes | b.bytes).size() < capacity_ / kSmallestShare);
  };
  for (; cores != 0; cores &= cores - 1) {
    Segments &sram = srams_[std::countr_zero(cores)];
    // The segments that it overlaps or touches are made anew.
    auto first = llvm::partition_point(
        sram, [&](const Segment &s) { return s.bytes.end < segment.bytes.begin; });
    auto end = llvm::partition_point(
        sram, [&](const Segment &s) { return s.bytes.begin <= segment.bytes.end; });
    llvm::SmallVector<Segment, 3> pieces;
    auto append = [&](Segment next, Span within) {
      next.bytes = next.bytes & within;
      if (next.bytes.size() == 0)
        return;
      if (!pieces.empty() && joins(pieces.back(), next))
        pieces.back() = {pieces.back().bytes | next.bytes, std::max(pieces.back().time, next.time)};
      else
        pieces.push_back(next);
    };
    append(*first, {0, segment.bytes.begin});
    append(segment, segment.bytes);
    append(end[-1], {segment.bytes.end, capacity_});
    sram.insert(sram.erase(first, end), pieces.begin(), pieces.end());
  }
}

void Arena::take(const Schedule::Region &region, size_t owner) {
  assign(region.cores, {{region.address, region.address + region.bytes}, kTaken, owner});
}

void Arena::release(const Schedule::Region &region, int64_t time) {
  assign(region.cores, {{region.address, region.address + region.bytes}, time});
}

} // namespace dx
