// Gives each block its place in SRAM when a task first needs it, and drives others out if it must.
#include "codegen/schedule/timeline.h"

#include "codegen/schedule/steps.h"

#include <cmath>

namespace dx {
namespace {

class Timeline {
public:
  Timeline(const Problem &problem, const TaskGraph &graph, llvm::ArrayRef<size_t> order)
      : problem_(problem), graph_(graph), steps_(problem, graph, order), arena_(problem.machine),
        users_(graph.blocks.size()) {
    for (size_t position = order.size(); position-- > 0;)
      for (size_t block : blocksAround(graph.tasks[order[position]]))
        users_[block].push_back(position);
  }

  Schedule run() {
    for (; position_ < graph_.tasks.size(); ++position_) {
      steps_.enter(position_);
      placeBlocks();
      steps_.compute();
      for (size_t block : blocksAround(steps_.task())) {
        users_[block].pop_back();
        if (users_[block].empty())
          release(block);
      }
    }
    return steps_.finish();
  }

private:
  /// A task's own blocks, and those that it may copy from.
  llvm::SmallVector<size_t, 8> blocksAround(const Task &task) const {
    llvm::SmallVector<size_t, 8> blocks = task.blocks();
    for (const Task::Use &input : task.inputs)
      for (size_t writer : input.writers)
        if (size_t block = graph_.outputOf(writer).block.value();
            graph_.holdsRows(block) && !llvm::is_contained(blocks, block))
          blocks.push_back(block);
    return blocks;
  }

  void placeBlocks() {
    llvm::SmallVector<size_t, 8> blocks = steps_.task().blocks();
    std::ranges::stable_sort(blocks, std::greater(), [&](size_t block) {
      return std::pair(block == steps_.task().partialSums, graph_.blocks[block].bytes);
    });
    for (size_t block : blocks)
      if (!steps_.regionOf(block))
        place(block, blocks);
    if (llvm::all_of(blocks, [&](size_t block) { return steps_.regionOf(block); }))
      return;
    // Its own blocks stand in each other's way. Side by side they fit.
    uint32_t cores = 0;
    for (size_t block : blocks)
      cores |= graph_.blocks[block].cores;
    for (size_t block : arena_.owners({0, problem_.machine.sramBytes}, cores))
      if (block != steps_.task().partialSums)
        evict(block);
    int64_t address = 0;
    for (size_t block : blocks) {
      if (!steps_.regionOf(block))
        occupy(block, {address, steps_.clocks().end()});
      address += graph_.blocks[block].bytes;
    }
  }

  void place(size_t index, llvm::ArrayRef<size_t> pinned) {
    const Block &block = graph_.blocks[index];
    if (block.kind == Block::Kind::PartialSums) {
      // They cannot be driven out, so they lie where they divide nothing.
      for (size_t victim : arena_.owners({0, block.bytes}, block.cores))
        evict(victim);
      occupy(
          index,
          arena_.find(block.cores, block.bytes, steps_.clocks().end(), /*fromTop=*/false).value());
      return;
    }
    std::optional<Arena::Place> found = findPlace(index);
    if (!found) {
      makeRoom(block, pinned);
      found = findPlace(index);
    }
    if (found)
      occupy(index, *found);
  }

  /// Clears a place. Its owners move to another part of SRAM if they can, and else to DRAM.
  void makeRoom(const Block &block, llvm::ArrayRef<size_t> pinned) {
    std::optional<Span> place = arena_.findCheapest(block.cores, block.bytes, [&](size_t owner) {
      return llvm::is_contained(pinned, owner) && !graph_.holdsRows(owner) ? INFINITY
                                                                           : priceOf(owner);
    });
    if (!place)
      return;
    Arena others = arena_;
    others.take({block.cores, place->begin, place->size()}, 0);
    for (size_t owner : arena_.owners(*place, block.cores)) {
      const Block &victim = graph_.blocks[owner];
      if (auto other = graph_.holdsRows(owner)
                           ? others.find(victim.cores, victim.bytes, steps_.clocks().end(), true)
                           : std::nullopt) {
        others.take({victim.cores, other->address, victim.bytes}, owner);
        relocate(owner, *other);
      } else {
        evict(owner);
      }
    }
  }

  std::optional<Arena::Place> findPlace(size_t index) const {
    const Block &block = graph_.blocks[index];
    if (std::optional<Arena::Place> slot =
            block.slot ? arena_.at(block.cores, {*block.slot, *block.slot + block.bytes})
                       : std::nullopt)
      return slot;
    auto find = [&](int64_t wanted, bool fromTop) {
      return arena_.find(block.cores, block.bytes, wanted, fromTop);
    };
    // The cores' loads really overlap, and so stray far from their turns. Older memory is safer.
    int64_t slack = problem_.machine.sramBytes / problem_.machine.dramBytesPerCycle / 2;
    if (block.kind == Block::Kind::Copy &&
        !(steps_.task().output && steps_.task().output->block == index))
      return find(steps_.clocks().nextLoad() - slack, true);
    int64_t wanted = steps_.wantedTime(index);
    std::optional<Arena::Place> low = find(wanted, false);
    if (!low || outlasts(low->address - 1, index))
      return low;
    // Beside a block that dies later, it will leave no hole.
    Arena::Place high = find(wanted, true).value();
    return outlasts(high.address + block.bytes, index) ? high : low;
  }

  /// Whether an address is past the end of SRAM, or in a block that lives as long as this one.
  bool outlasts(int64_t address, size_t block) const {
    return address < 0 || address >= problem_.machine.sramBytes ||
           llvm::any_of(
               arena_.owners({address, address + 1}, graph_.blocks[block].cores),
               [&](size_t owner) { return users_[owner].front() >= users_[block].front(); });
  }

  /// The traffic that driving a block out causes. One that is needed soon counts for more.
  double priceOf(size_t block) const {
    int64_t trips =
        problem_.copiesOf(graph_.blocks[block].buffer) * (steps_.holdsResults(block) ? 2 : 1);
    auto distance = static_cast<double>(users_[block].back() - position_);
    return static_cast<double>(trips * graph_.blocks[block].bytes) / std::sqrt(1 + distance);
  }

  void occupy(size_t block, Arena::Place place) {
    steps_.open(block, place);
    arena_.take(steps_.regionOf(block).value(), block);
  }

  void release(size_t block) {
    if (std::optional<Schedule::Region> region = steps_.regionOf(block))
      arena_.release(*region, steps_.close(block));
  }

  void relocate(size_t block, Arena::Place place) {
    Schedule::Region old = steps_.regionOf(block).value();
    int64_t vacated = steps_.move(block, place);
    arena_.take(steps_.regionOf(block).value(), block);
    arena_.release(old, vacated);
  }

  void evict(size_t block) {
    steps_.spill(block);
    release(block);
  }

  const Problem &problem_;
  const TaskGraph &graph_;
  StepWriter steps_;
  size_t position_ = 0;
  Arena arena_;
  /// For each block, the positions in the order of the tasks that still need it, the next one last.
  std::vector<std::vector<size_t>> users_;
};

} // namespace

Schedule layOut(const Problem &problem, const TaskGraph &graph, llvm::ArrayRef<size_t> order) {
  return Timeline(problem, graph, order).run();
}

} // namespace dx
