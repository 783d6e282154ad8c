// Where a model's run-time nodes go, so that it crosses between the NPU and the host seldom.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace dx {

/// A node. Tasks stand in an order in which they can run.
struct NodeTask {
  /// The earlier tasks whose results it reads.
  std::vector<size_t> sources;
  bool onHost = false;
  /// It multiplies matrices on the NPU, and so is worth a crossing.
  bool heavy = false;
  /// It gives what only the host can hold, and so stays with all that reads that.
  bool open = false;
};

/// The light tasks of the NPU that would cost a crossing of their own: those between two host
/// tasks, or between one and the model's edge, with no heavy task between.
std::vector<size_t> strandedTasks(llvm::ArrayRef<NodeTask> tasks);

/// The fewest turns that hold the tasks: the NPU's, then the host's, and so on. The first may be
/// empty.
std::vector<std::vector<size_t>> takeTurns(llvm::ArrayRef<NodeTask> tasks);

} // namespace dx
