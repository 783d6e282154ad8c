#include "codegen/schedule/tasks.h"

#include "llvm/ADT/SetVector.h"

#include <map>

namespace dx {
namespace {

class GraphBuilder {
public:
  GraphBuilder(Problem &problem, const Plan &plan)
      : problem_(problem), writers_(problem.buffers.size()) {
    for (const Group &group : plan.groups) {
      for (size_t layer = group.first; layer < group.end; ++layer) {
        tiled_.push_back(group.tiled);
        graph_.starts.push_back(graph_.tasks.size());
        addTasks(layer, plan.shares[layer]);
      }
    }
    graph_.starts.push_back(graph_.tasks.size());
  }

  TaskGraph run() {
    do {
      graph_.blocks.clear();
      addRowBlocks();
      for (size_t layer = 0; layer < tiled_.size(); ++layer)
        addCopyBlocks(layer);
    } while (relieveCrowdedTasks());
    for (size_t layer = 0; layer < tiled_.size(); ++layer)
      if (tiled_[layer])
        assignSlots(layer);
    return std::move(graph_);
  }

private:
  void addTasks(size_t layer, const Shares &shares) {
    const Nest &nest = problem_.layers[layer];
    TileCycles cyclesOf(problem_, nest, tiled_[layer]);
    size_t turns = std::ranges::max(shares, {}, &std::vector<Box>::size).size();
    for (size_t turn = 0; turn < turns; ++turn) {
      for (auto [core, tiles] : llvm::enumerate(shares)) {
        if (turn >= tiles.size())
          continue;

        double progress = static_cast<double>(turn + 1) / static_cast<double>(tiles.size());
        addUses(graph_.tasks.emplace_back(layer, static_cast<int>(core), tiles[turn], progress,
                                          cyclesOf(tiles[turn])));
      }
    }
    for (size_t task = graph_.starts.back(); !tiled_[layer] && task < graph_.tasks.size(); ++task)
      writers_[nest.output.home.buffer].emplace_back(task, graph_.outputOf(task).area);
  }

  void addUses(Task &task) {
    const Nest &nest = problem_.layers[task.layer];

    for (auto [position, stream] : llvm::enumerate(nest.streams())) {
      if (!nest.needs(task.tile, *stream))
        continue;
      bool writes = stream == &nest.output;
      Task::Use use{position, stream->partFor(task.tile)};
      use.area = problem_.areaOf(use.part);
      // Copies between blocks move whole areas, so a writer must fill its own.
      bool leavesGaps = writes && use.area.size() != use.part.layout.size();
      problem_.buffers[use.part.buffer].livesInDram |= leavesGaps;
      if (writes) {
        task.output = std::move(use);
        continue;
      }
      if (!tiled_[task.layer])
        for (const auto &[writer, area] : writers_[use.part.buffer])
          if (area.overlaps(use.area))
            use.writers.push_back(writer);
      task.inputs.push_back(std::move(use));
    }
  }

  static llvm::SmallVector<Task::Use *, 8> usesOf(Task &task) {
    llvm::SmallVector<Task::Use *, 8> uses(llvm::make_pointer_range(task.inputs));
    if (task.output)
      uses.push_back(&*task.output);
    return uses;
  }

  size_t addBlock(Block block) {
    graph_.blocks.push_back(block);
    return graph_.blocks.size() - 1;
  }

  void addRowBlocks() {
    std::map<std::pair<size_t, int>, std::vector<Task::Use *>> usesByBufferAndCore;
    for (Task &task : graph_.tasks)
      for (Task::Use *use : usesOf(task))
        if (!problem_.buffers[use->part.buffer].livesInDram)
          usesByBufferAndCore[{use->part.buffer, task.core}].push_back(use);
    for (auto &[key, uses] : usesByBufferAndCore)
      cluster(key.first, key.second, uses);
  }

  /// The largest uses found blocks. The others join one that holds most of their rows, unless it
  /// would grow much: stripes with wide halos would otherwise chain into one block.
  void cluster(size_t buffer, int core, std::vector<Task::Use *> &uses) {
    std::ranges::stable_sort(uses, std::greater(),
                             [](const Task::Use *use) { return use->area.rows.size(); });
    size_t first = graph_.blocks.size();
    Dims limits;
    for (Task::Use *use : uses) {
      Span rows = use->area.rows;
      int64_t most = rows.size() / 2;
      use->block.reset();
      for (auto [index, limit] : llvm::enumerate(limits)) {
        Span held = graph_.blocks[first + index].rows;
        if ((held & rows).size() > most && (held | rows).size() <= limit)
          std::tie(use->block, most) = std::pair(first + index, (held & rows).size());
      }
      if (!use->block) {
        use->block = addBlock({Block::Kind::Rows, buffer, 1U << core, 0, rows});
        limits.push_back(rows.size() * 3 / 2);
      }
      Block &block = graph_.blocks[use->block.value()];
      block.rows = block.rows | rows;
      block.bytes = roundUp(block.rows.size() * problem_.buffers[buffer].rowBytes(), kAlignment);
    }
  }

  /// Tasks that need the same part share its copy. In a tiled layer they must be neighbours on one
  /// core, as its tiling has room for no more.
  void addCopyBlocks(size_t layer) {
    const Nest &nest = problem_.layers[layer];
    auto streams = nest.streams();
    // By the stream and the part, or in a tiled layer by the stream and the core.
    std::map<Dims, std::pair<Dims, size_t>> copies;
    llvm::SmallVector<std::optional<size_t>> sums(problem_.machine.cores);
    for (size_t index = graph_.starts[layer]; index < graph_.starts[layer + 1]; ++index) {
      Task &task = graph_.tasks[index];
      for (Task::Use *use : usesOf(task)) {
        const Placement &part = use->part;
        if (!problem_.buffers[part.buffer].livesInDram || streams[use->stream]->staysInDram)
          continue;
        auto stream = static_cast<int64_t>(use->stream);
        Dims name = joined({{stream, part.offset}, part.layout.shape()});
        auto &[held, block] = copies[tiled_[layer] ? Dims{stream, task.core} : name];
        if (std::exchange(held, name) != name)
          block = addBlock({Block::Kind::Copy, part.buffer, 0,
                            roundUp(part.layout.size() * bytesOf(part.type), kAlignment)});
        graph_.blocks[block].cores |= 1U << task.core;
        use->block = block;
      }
      if (nest.startsSum(task.tile) && !nest.endsSum(task.tile))
        sums[task.core] = addBlock(
            {Block::Kind::PartialSums, 0, 1U << task.core, partialSumBytes(nest, task.tile.shape)});
      task.partialSums =
          task.output ? std::exchange(sums[task.core], std::nullopt) : sums[task.core];
    }
  }

  /// A tiling may count on nearly all of SRAM, and then has none to lose between its blocks. So
  /// each stream alternates between two slots, which lie side by side after the partial sums.
  void assignSlots(size_t layer) {
    // By the stream and the core.
    std::map<size_t, std::map<int, llvm::SetVector<size_t>>> copies;
    int64_t end = 0;
    for (size_t index = graph_.starts[layer]; index < graph_.starts[layer + 1]; ++index) {
      Task &task = graph_.tasks[index];
      end = std::max(end, task.partialSums ? graph_.blocks[*task.partialSums].bytes : 0);
      for (const Task::Use *use : usesOf(task))
        if (use->block)
          copies[use->stream][task.core].insert(*use->block);
    }
    std::vector<std::pair<size_t, int64_t>> slots;
    for (const auto &byCore : llvm::make_second_range(copies)) {
      int64_t begin = end;
      int64_t largest = 0;
      for (const auto &blocks : llvm::make_second_range(byCore))
        for (size_t block : blocks)
          largest = std::max(largest, graph_.blocks[block].bytes);
      for (const auto &blocks : llvm::make_second_range(byCore))
        for (auto [turn, block] : llvm::enumerate(blocks))
          end = std::max(end,
                         slots.emplace_back(block, turn % 2 == 0 ? begin : begin + largest).second +
                             largest);
    }
    if (4 * end > 3 * problem_.machine.sramBytes)
      for (auto [block, slot] : slots)
        graph_.blocks[block].slot = slot;
  }

  /// Blocks of rows can be larger than the plan expects, where neighbours are cut differently.
  bool relieveCrowdedTasks() {
    bool changed = false;
    for (const Task &task : graph_.tasks) {
      int64_t bytes = 0;
      const Block *largest = nullptr;
      for (size_t index : task.blocks()) {
        const Block &block = graph_.blocks[index];
        bytes += block.bytes;
        if (block.kind == Block::Kind::Rows && (!largest || block.bytes > largest->bytes))
          largest = &block;
      }
      if (bytes > problem_.machine.sramBytes && largest)
        changed = problem_.buffers[largest->buffer].livesInDram = true;
    }
    return changed;
  }

  Problem &problem_;
  TaskGraph graph_;
  /// For each layer.
  std::vector<bool> tiled_;
  /// For each buffer, the tasks of the layers so far that write it.
  std::vector<std::vector<std::pair<size_t, Area>>> writers_;
};

} // namespace

llvm::SmallVector<size_t, 8> Task::blocks() const {
  llvm::SmallVector<size_t, 8> all;
  auto add = [&](std::optional<size_t> block) {
    if (block && !llvm::is_contained(all, *block))
      all.push_back(*block);
  };
  add(partialSums);
  for (const Use &input : inputs)
    add(input.block);
  add(output ? output->block : std::nullopt);
  return all;
}

TaskGraph makeTasks(Problem &problem, const Plan &plan) {
  return GraphBuilder(problem, plan).run();
}

} // namespace dx
