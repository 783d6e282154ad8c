#include "profiler/counters.h"

#include "llvm/Support/MathExtras.h"

#include <bit>
#include <cmath>
#include <map>

namespace dx {
namespace {

constexpr int64_t kMostBins = 1000;

/// A bit for each byte of one SRAM.
class Bytes {
public:
  explicit Bytes(int64_t count) : words_(ceilDiv(count, 64)) {}

  /// Sets or clears those of an access, and counts how many that changes.
  int64_t assign(const Access &access, bool value) {
    int64_t changed = 0;
    access.runs.forEach([&](int64_t offset) {
      int64_t end = access.address + offset + access.runs.length;
      for (int64_t bit = access.address + offset; bit < end; bit += 64 - bit % 64) {
        uint64_t &word = words_[bit / 64];
        uint64_t flips = (value ? ~word : word) &
                         llvm::maskTrailingOnes<uint64_t>(std::min<int64_t>(end - bit, 64))
                             << bit % 64;
        changed += std::popcount(flips);
        word ^= flips;
      }
    });
    return changed;
  }

private:
  std::vector<uint64_t> words_;
};

/// By cycle, how the live bytes of one SRAM change.
using Changes = std::map<int64_t, int64_t>;

/// From the end backwards: a read finds the bytes that it is the last to need, and a write those
/// that it gives life to.
std::vector<Changes> liveChangesOf(const Run &run) {
  std::vector<Bytes> needed(run.target().cores(), Bytes(run.target().sram_bytes()));
  std::vector<Changes> changes(needed.size());
  for (size_t index : llvm::reverse(run.timing.order)) {
    const Event &event = run.events[index];
    const Command &command = run.command(index);
    auto visit = [&](const Operand &operand, int64_t time) {
      bool writes = operand.slot == Slot::Output;
      for (const Access &access : accessesOf(operand))
        if (access.memory != kDram)
          changes[access.memory][time] +=
              (writes ? 1 : -1) * needed[access.memory].assign(access, !writes);
    };
    auto sources = llvm::make_filter_range(
        command.operands, [](const Operand &operand) { return operand.slot != Slot::Output; });
    if (const Operand *output = command.find(Slot::Output)) {
      bool inPlace = llvm::any_of(sources, [&](const Operand &source) {
        return source.cores == output->cores && source.address == output->address;
      });
      visit(*output, inPlace ? event.end : event.begin);
    }
    for (const Operand &source : sources)
      visit(source, event.end);
  }
  return changes;
}

std::vector<int64_t> peaksOf(const Changes &changes, llvm::ArrayRef<int64_t> starts,
                             int64_t width) {
  std::vector<int64_t> peaks;
  int64_t live = 0;
  auto change = changes.begin();
  for (int64_t start : starts) {
    int64_t peak = change != changes.end() && change->first == start ? 0 : live;
    for (; change != changes.end() && change->first < start + width; ++change)
      peak = std::max(peak, live += change->second);
    peaks.push_back(peak);
  }
  return peaks;
}

double dramBytesBy(const Timing &timing, int64_t cycle) {
  auto next = llvm::partition_point(timing.dramMoved,
                                    [&](const auto &point) { return point.first <= cycle; });
  if (next == timing.dramMoved.begin())
    return 0;
  auto [time, bytes] = next[-1];
  if (next == timing.dramMoved.end())
    return bytes;
  return std::lerp(bytes, next->second,
                   static_cast<double>(cycle - time) / static_cast<double>(next->first - time));
}

} // namespace

Counters countersOf(const Run &run) {
  Counters counters;
  int64_t width = ceilDiv(run.timing.cycles, kMostBins);
  for (int64_t start = 0; start < run.timing.cycles; start += width) {
    int64_t end = std::min(start + width, run.timing.cycles);
    counters.time.push_back(start);
    counters.dramRate.push_back((dramBytesBy(run.timing, end) - dramBytesBy(run.timing, start)) /
                                static_cast<double>(end - start));
  }
  for (const Changes &changes : liveChangesOf(run))
    counters.sramBytes.push_back(peaksOf(changes, counters.time, width));
  return counters;
}

} // namespace dx
