#include "frontend/onnx/partition.h"

#include "llvm/ADT/STLExtras.h"

namespace dx {
namespace {

/// What lies on one side of a task, before it or after it.
struct Side {
  /// Reached through light tasks alone.
  bool host = false;
  bool heavy = false;

  void extend(const NodeTask &neighbour, Side beyond) {
    host |= neighbour.onHost || (!neighbour.heavy && beyond.host);
    heavy |= neighbour.heavy || beyond.heavy;
  }
  bool allowsHost() const { return host || !heavy; }
};

} // namespace

std::vector<size_t> strandedTasks(llvm::ArrayRef<NodeTask> tasks) {
  std::vector<Side> before(tasks.size());
  std::vector<Side> after(tasks.size());
  for (size_t i = 0; i < tasks.size(); ++i)
    for (size_t source : tasks[i].sources)
      before[i].extend(tasks[source], before[source]);
  for (size_t i = tasks.size(); i-- > 0;)
    for (size_t source : tasks[i].sources)
      after[source].extend(tasks[i], after[i]);

  std::vector<size_t> stranded;
  for (auto [i, task, a, b] : llvm::enumerate(tasks, before, after))
    if (!task.onHost && !task.heavy && (a.host || b.host) && a.allowsHost() && b.allowsHost())
      stranded.push_back(i);
  return stranded;
}

std::vector<std::vector<size_t>> takeTurns(llvm::ArrayRef<NodeTask> tasks) {
  std::vector<size_t> turnOf;
  size_t lastOfHost = 1;
  for (const NodeTask &task : tasks) {
    size_t turn = 0;
    for (size_t source : task.sources)
      turn = std::max(turn, turnOf[source]);
    turnOf.push_back(turn + (turn % 2 == (task.onHost ? 1 : 0) ? 0 : 1));
    lastOfHost = task.onHost ? std::max(lastOfHost, turnOf.back()) : lastOfHost;
  }
  // Only open tasks come after an open one, so all of them can wait for the host's last turn.
  std::vector<std::vector<size_t>> turns(lastOfHost + 2);
  for (auto [i, task, turn] : llvm::enumerate(tasks, turnOf))
    turns[task.open ? lastOfHost : turn].push_back(i);
  return turns;
}

} // namespace dx
