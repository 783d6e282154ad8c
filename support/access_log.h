// Finds conflicting memory accesses. The compiler asks what a command must wait for, and the
// simulator whether it did.
#pragma once

#include "support/views.h"

#include "llvm/ADT/DenseMap.h"

#include <deque>

namespace dx {

/// The bytes that a command reads or writes in one memory.
struct Access {
  int memory;
  int64_t address;
  /// In bytes from `address`, with no negative stride.
  Runs runs;
  bool writes;

  int64_t end() const { return address + runs.starts.cosize() - 1 + runs.length; }
};

bool overlap(const Access &a, const Access &b);

/// A history of accesses by agents, each of which takes its numbered steps in order.
class AccessLog {
public:
  explicit AccessLog(size_t agents) : agents_(agents) {}

  void record(const Access &access, int agent, int64_t step);

  /// Raises `steps[agent]` to that agent's last step, if later, that conflicts with `access`: they
  /// share a byte, and one of them writes it.
  void raiseToConflicts(const Access &access, llvm::MutableArrayRef<int64_t> steps) const;

private:
  struct Entry {
    int64_t step;
    int64_t begin;
    int64_t end;
    const Access *access;
  };
  struct History {
    std::vector<Entry> reads;
    std::vector<Entry> writes;
  };

  size_t agents_;
  std::deque<Access> accesses_;
  /// For a memory and a page of it, each agent's accesses that may touch the page.
  llvm::DenseMap<std::pair<int, int64_t>, std::vector<History>> pages_;
};

} // namespace dx
