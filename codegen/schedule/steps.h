// Every step is given the first cycle at which its engine, its data and its memory allow it. For a
// load that may be long before the task that asks for it, and that is all there is to prefetching.
// A step never starts before the end of one that it depends on, so sorting by time keeps it right.
#pragma once

#include "codegen/schedule/arena.h"
#include "codegen/schedule/clocks.h"
#include "codegen/schedule/tasks.h"

namespace dx {

/// Writes the steps of one task after another. It is told where their blocks lie.
class StepWriter {
public:
  StepWriter(const Problem &problem, const TaskGraph &graph, llvm::ArrayRef<size_t> order);

  /// Turns to the task at this position in the order.
  void enter(size_t position);
  const Task &task() const { return graph_.tasks[order_[position_]]; }
  const Clocks &clocks() const { return clocks_; }
  /// When the task could first fill a block that it does not load.
  int64_t wantedTime(size_t block) const;

  std::optional<Schedule::Region> regionOf(size_t block) const;
  /// Whether it has results that are nowhere else.
  bool holdsResults(size_t block) const { return !blocks_[block].writers.empty(); }
  void open(size_t block, Arena::Place place);
  /// These two give the cycle from which the region that the block had is free.
  int64_t close(size_t block);
  int64_t move(size_t block, Arena::Place place);
  /// Stores what is still to be read of a block.
  void spill(size_t block);

  /// Brings the task's inputs, computes it, and stores a result that lives in DRAM.
  void compute();
  Schedule finish();

private:
  using Site = Schedule::Site;

  struct BlockState {
    std::optional<size_t> region;
    /// The cycles from which its region is its own, and until which a step uses that.
    int64_t since = 0;
    int64_t until = 0;
    /// The tasks that wrote into it, and whose areas are nowhere else.
    llvm::SmallVector<size_t> writers;
    /// What was brought into it, and by which cycle.
    llvm::SmallVector<std::pair<Area, int64_t>, 2> brought;
  };

  struct TaskState {
    int64_t end = 0;
    bool spilled = false;
    /// The position of the last task that reads what it wrote.
    size_t lastRead = 0;
  };

  const Nest &nest() const { return problem_.layers[task().layer]; }
  int coreOf(size_t block) const { return std::countr_zero(graph_.blocks[block].cores); }
  Site siteOf(size_t block, const Placement &view) const;
  Site siteOf(const Task::Use &use) const;
  /// What was written into a block and is still to be read, and the cycle from which it is there.
  std::pair<llvm::SmallVector<Placement>, int64_t> contentsOf(size_t block) const;
  std::optional<int64_t> broughtAt(size_t block, const Area &area) const;

  /// These give the cycle at which their steps have ended.
  int64_t add(Schedule::Step step, Span time, llvm::ArrayRef<size_t> blocks);
  int64_t load(size_t block, Site to, Placement view);
  int64_t store(size_t block, Site from, Placement view, int64_t ready);
  int64_t copy(size_t from, size_t to, const Placement &view, int64_t ready);
  int64_t gatherRows(const Task::Use &input);
  int64_t fetch(const Task::Use &input);

  const Problem &problem_;
  const TaskGraph &graph_;
  llvm::ArrayRef<size_t> order_;
  size_t position_ = 0;
  Clocks clocks_;
  std::vector<BlockState> blocks_;
  std::vector<TaskState> tasks_;
  /// For each buffer, when its stores so far have ended.
  Dims storedAt_;
  Schedule schedule_;
};

} // namespace dx
