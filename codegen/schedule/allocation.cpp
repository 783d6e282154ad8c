#include "codegen/schedule/allocation.h"

#include "codegen/schedule/nest.h"

namespace dx {
namespace {

/// The bytes of a buffer that is alive, and its last step.
struct Tenant {
  int64_t begin;
  int64_t end;
  int64_t last;
  uint32_t memories;
};

} // namespace

std::vector<int64_t> allocate(llvm::ArrayRef<Lifetime> lifetimes, int64_t capacity) {
  std::vector<int64_t> addresses;
  // By address.
  std::vector<Tenant> live;
  for (const Lifetime &lifetime : lifetimes) {
    std::erase_if(live, [&](const Tenant &other) { return other.last < lifetime.first; });
    int64_t bytes = roundUp(lifetime.bytes, kAlignment);
    int64_t address = 0;
    for (auto next = live.begin(); next != live.end() && next->begin < address + bytes; ++next)
      if ((next->memories & lifetime.memories) != 0)
        address = std::max(address, next->end);
    if (address + bytes > capacity)
      break;
    live.insert(std::ranges::upper_bound(live, address, {}, &Tenant::begin),
                {address, address + bytes, lifetime.last, lifetime.memories});
    addresses.push_back(address);
  }
  return addresses;
}

bool isValidAllocation(llvm::ArrayRef<Lifetime> lifetimes, DimsRef addresses, int64_t capacity) {
  std::vector<Tenant> live;
  for (auto [lifetime, address] : llvm::zip(lifetimes, addresses)) {
    Tenant own{address, address + lifetime.bytes, lifetime.last, lifetime.memories};
    std::erase_if(live, [&](const Tenant &other) { return other.last < lifetime.first; });
    auto overlaps = [&](const Tenant &other) {
      return own.begin < other.end && other.begin < own.end && (own.memories & other.memories) != 0;
    };
    if (address < 0 || own.end > capacity || llvm::any_of(live, overlaps))
      return false;
    live.push_back(own);
  }
  return lifetimes.size() == addresses.size();
}

} // namespace dx
