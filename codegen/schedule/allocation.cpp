#include "codegen/schedule/allocation.h"

#include "codegen/schedule/nest.h"

namespace dx {
namespace {

/// The bytes of a buffer that is alive, and its last step.
struct Tenant {
  int64_t begin;
  int64_t end;
  int64_t last;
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
    auto next = live.begin();
    for (; next != live.end() && next->begin < address + bytes; ++next)
      address = next->end;
    if (address + bytes > capacity)
      break;
    live.insert(next, {address, address + bytes, lifetime.last});
    addresses.push_back(address);
  }
  return addresses;
}

bool isValidAllocation(llvm::ArrayRef<Lifetime> lifetimes, DimsRef addresses, int64_t capacity) {
  std::vector<Tenant> live;
  for (auto [lifetime, address] : llvm::zip(lifetimes, addresses)) {
    Tenant own{address, address + lifetime.bytes, lifetime.last};
    std::erase_if(live, [&](const Tenant &other) { return other.last < lifetime.first; });
    auto overlaps = [&](const Tenant &other) {
      return own.begin < other.end && other.begin < own.end;
    };
    if (address < 0 || own.end > capacity || llvm::any_of(live, overlaps))
      return false;
    live.push_back(own);
  }
  return lifetimes.size() == addresses.size();
}

} // namespace dx
