#include "codegen/schedule/allocation.h"

#include "codegen/schedule/nest.h"

#include <deque>
#include <map>

namespace dx {
namespace {

struct Block {
  int64_t begin;
  int64_t end;
  int64_t last;

  bool overlaps(const Block &other) const { return begin < other.end && other.begin < end; }
};

/// Buffers go at either end of a gap. So the free middle stays in one piece, and buffers that
/// follow an empty memory always fit if their sum does.
class Allocator {
public:
  Allocator(int64_t capacity, Packing packing)
      : capacity_(capacity / kAlignment * kAlignment), packing_(packing) {}

  std::optional<int64_t> place(const Lifetime &lifetime) {
    release(lifetime.first);
    int64_t bytes = roundUp(lifetime.bytes, kAlignment);
    std::optional<Block> best;
    auto considerGap = [&](int64_t begin, int64_t end) {
      for (int64_t address : {begin, end - bytes}) {
        Block block{address, address + bytes, lifetime.last};
        if (end - begin >= bytes && (!best || lastUse(block) < lastUse(*best)))
          best = block;
      }
    };
    int64_t position = 0;
    for (const auto &[address, block] : live_)
      considerGap(std::exchange(position, block.end), address);
    considerGap(position, capacity_);
    if (!best)
      return std::nullopt;
    live_.emplace(best->begin, *best);
    return best->begin;
  }

private:
  void release(int64_t step) {
    constexpr size_t remembered = 32;
    std::erase_if(live_, [&](const auto &entry) {
      if (entry.second.last < step && packing_ == Packing::Spread)
        recent_.push_back(entry.second);
      return entry.second.last < step;
    });
    while (recent_.size() > remembered)
      recent_.pop_front();
  }

  int64_t lastUse(const Block &block) const {
    int64_t last = -1;
    for (const Block &earlier : recent_)
      last = earlier.overlaps(block) ? std::max(last, earlier.last) : last;
    return last;
  }

  int64_t capacity_;
  Packing packing_;
  std::map<int64_t, Block> live_;
  std::deque<Block> recent_;
};

} // namespace

std::vector<int64_t> allocate(llvm::ArrayRef<Lifetime> lifetimes, int64_t capacity,
                              Packing packing) {
  Allocator allocator(capacity, packing);
  std::vector<int64_t> addresses;
  for (const Lifetime &lifetime : lifetimes) {
    std::optional<int64_t> address = allocator.place(lifetime);
    if (!address)
      break;
    addresses.push_back(*address);
  }
  return addresses;
}

bool isValidAllocation(llvm::ArrayRef<Lifetime> lifetimes, DimsRef addresses, int64_t capacity) {
  std::vector<Block> live;
  for (auto [lifetime, address] : llvm::zip(lifetimes, addresses)) {
    Block block{address, address + lifetime.bytes, lifetime.last};
    std::erase_if(live, [&](const Block &other) { return other.last < lifetime.first; });
    if (address < 0 || block.end > capacity ||
        llvm::any_of(live, [&](const Block &other) { return other.overlaps(block); }))
      return false;
    live.push_back(block);
  }
  return lifetimes.size() == addresses.size();
}

} // namespace dx
