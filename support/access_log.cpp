#include "support/access_log.h"

namespace dx {

static constexpr int64_t kPageBytes = 32768;

/// True when the two lie in different columns of a grid that both follow, as slices of channels do.
static bool inDifferentColumns(const Access &a, const Access &b) {
  int64_t period = 0;
  for (const Access *access : {&a, &b})
    for (const Layout::Leaf &leaf : access->runs.starts.leaves())
      period = std::gcd(period, leaf.stride);
  if (period == 0)
    return false;
  int64_t distance = ((b.address - a.address) % period + period) % period;
  return distance >= a.runs.length && distance + b.runs.length <= period;
}

static std::vector<int64_t> sortedStarts(const Access &access) {
  std::vector<int64_t> starts;
  access.runs.forEach([&](int64_t offset) { starts.push_back(access.address + offset); });
  if (!std::ranges::is_sorted(starts))
    std::ranges::sort(starts);
  return starts;
}

bool overlap(const Access &a, const Access &b) {
  if (a.memory != b.memory || a.end() <= b.address || b.end() <= a.address)
    return false;
  auto startsInside = [](const Access &inner, const Access &outer) {
    return inner.address >= outer.address && inner.address < outer.address + outer.runs.length;
  };
  if (startsInside(a, b) || startsInside(b, a))
    return true;
  if (inDifferentColumns(a, b))
    return false;
  std::vector<int64_t> first = sortedStarts(a);
  std::vector<int64_t> second = sortedStarts(b);
  for (size_t i = 0, j = 0; i < first.size() && j < second.size();) {
    if (first[i] + a.runs.length <= second[j])
      ++i;
    else if (second[j] + b.runs.length <= first[i])
      ++j;
    else
      return true;
  }
  return false;
}

void AccessLog::record(const Access &access, int agent, int64_t step) {
  Entry entry{step, access.address, access.end(), &accesses_.emplace_back(access)};
  for (int64_t page = entry.begin / kPageBytes; page * kPageBytes < entry.end; ++page) {
    History &history = pages_.try_emplace({access.memory, page}, agents_).first->second[agent];
    (access.writes ? history.writes : history.reads).push_back(entry);
  }
}

void AccessLog::raiseToConflicts(const Access &access, llvm::MutableArrayRef<int64_t> steps) const {
  int64_t end = access.end();
  for (int64_t page = access.address / kPageBytes; page * kPageBytes < end; ++page) {
    auto search = [&](const std::vector<Entry> &entries, int64_t &step) {
      for (auto entry = entries.rbegin(); entry != entries.rend() && entry->step > step; ++entry) {
        // A pair is compared on the first page that it shares, and only there.
        int64_t shared = std::max(entry->begin, access.address);
        if (shared / kPageBytes == page && shared < std::min(entry->end, end) &&
            overlap(*entry->access, access))
          step = entry->step;
      }
    };
    auto found = pages_.find({access.memory, page});
    if (found == pages_.end())
      continue;
    for (auto [history, step] : llvm::zip_equal(found->second, steps)) {
      search(history.writes, step);
      if (access.writes)
        search(history.reads, step);
    }
  }
}

} // namespace dx
