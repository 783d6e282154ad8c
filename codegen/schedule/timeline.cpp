// Every step is given the first cycle at which its engine, its data and its memory allow it. For a
// load that may be long before the task that asks for it, and that is all there is to prefetching.
// A step never starts before the end of one that it depends on, so sorting by time keeps it right.
#include "codegen/schedule/timeline.h"

#include "codegen/schedule/arena.h"
#include "codegen/schedule/clocks.h"

#include <cmath>
#include <map>

namespace dx {
namespace {

using Site = Schedule::Site;

struct BlockState {
  /// The positions in the order of the tasks that still need it, the next one last.
  std::vector<size_t> users;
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

class Timeline {
public:
  Timeline(const Problem &problem, const TaskGraph &graph, llvm::ArrayRef<size_t> order)
      : problem_(problem), graph_(graph), order_(order), arena_(problem.machine),
        clocks_(problem.machine), blocks_(graph.blocks.size()), tasks_(graph.tasks.size()),
        storedAt_(problem.buffers.size()) {
    for (size_t position = order.size(); position-- > 0;) {
      const Task &task = graph.tasks[order[position]];
      for (size_t block : blocksAround(task))
        blocks_[block].users.push_back(position);
      for (const Task::Use &input : task.inputs)
        for (size_t writer : input.writers)
          tasks_[writer].lastRead = std::max(tasks_[writer].lastRead, position);
    }
  }

  Schedule run() {
    for (; position_ < order_.size(); ++position_) {
      clocks_.enter(nest().phase);
      placeBlocks();
      compute();
      for (size_t block : blocksAround(task())) {
        blocks_[block].users.pop_back();
        if (blocks_[block].users.empty())
          release(block);
      }
    }
    std::ranges::stable_sort(schedule_.steps, {}, &Schedule::Step::start);
    schedule_.cycles = clocks_.end();
    schedule_.dramCycles = clocks_.dramBusy();
    return std::move(schedule_);
  }

private:
  const Task &task() const { return graph_.tasks[order_[position_]]; }
  const Nest &nest() const { return problem_.layers[task().layer]; }
  const Task::Use &outputOf(size_t task) const { return graph_.tasks[task].output.value(); }
  bool holdsRows(std::optional<size_t> block) const {
    return block && graph_.blocks[*block].kind == Block::Kind::Rows;
  }
  int coreOf(size_t block) const { return std::countr_zero(graph_.blocks[block].cores); }

  /// A task's own blocks, and those that it may copy from.
  llvm::SmallVector<size_t, 8> blocksAround(const Task &task) const {
    llvm::SmallVector<size_t, 8> blocks = task.blocks();
    for (const Task::Use &input : task.inputs)
      for (size_t writer : input.writers)
        if (size_t block = outputOf(writer).block.value();
            holdsRows(block) && !llvm::is_contained(blocks, block))
          blocks.push_back(block);
    return blocks;
  }

  // Memory.

  void placeBlocks() {
    llvm::SmallVector<size_t, 8> blocks = task().blocks();
    std::ranges::stable_sort(blocks, std::greater(), [&](size_t block) {
      return std::pair(block == task().partialSums, graph_.blocks[block].bytes);
    });
    for (size_t block : blocks)
      if (!blocks_[block].region)
        place(block, blocks);
    if (llvm::all_of(blocks, [&](size_t block) { return blocks_[block].region; }))
      return;
    // Its own blocks stand in each other's way. Side by side they fit.
    uint32_t cores = 0;
    for (size_t block : blocks)
      cores |= graph_.blocks[block].cores;
    for (size_t block : arena_.owners({0, problem_.machine.sramBytes}, cores))
      if (block != task().partialSums)
        evict(block);
    int64_t address = 0;
    for (size_t block : blocks) {
      if (!blocks_[block].region)
        occupy(block, {address, clocks_.end()});
      address += graph_.blocks[block].bytes;
    }
  }

  void place(size_t index, llvm::ArrayRef<size_t> pinned) {
    const Block &block = graph_.blocks[index];
    if (block.kind == Block::Kind::PartialSums) {
      // They cannot be driven out, so they lie where they divide nothing.
      for (size_t victim : arena_.owners({0, block.bytes}, block.cores))
        evict(victim);
      occupy(index,
             arena_.find(block.cores, block.bytes, clocks_.end(), /*fromTop=*/false).value());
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
      return llvm::is_contained(pinned, owner) && !holdsRows(owner) ? INFINITY : priceOf(owner);
    });
    if (!place)
      return;
    Arena others = arena_;
    others.take({block.cores, place->begin, place->size()}, 0);
    for (size_t owner : arena_.owners(*place, block.cores)) {
      const Block &victim = graph_.blocks[owner];
      if (auto other = holdsRows(owner)
                           ? others.find(victim.cores, victim.bytes, clocks_.end(), true)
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
    auto find = [&](int64_t wanted, bool fromTop) {
      return arena_.find(block.cores, block.bytes, wanted, fromTop);
    };
    // The cores' loads really overlap, and so stray far from their turns. Older memory is safer.
    int64_t slack = problem_.machine.sramBytes / problem_.machine.dramBytesPerCycle / 2;
    if (block.kind == Block::Kind::Copy && !(task().output && task().output->block == index))
      return find(clocks_.nextLoad() - slack, true);
    int64_t wanted = wantedTime(index);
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
               [&](size_t owner) {
                 return blocks_[owner].users.front() >= blocks_[block].users.front();
               });
  }

  /// When the current task could first fill a block that it does not load.
  int64_t wantedTime(size_t block) const {
    int64_t start = clocks_.of(task().core, nest().engine);
    int64_t firstCopy = clocks_.end();
    for (const Task::Use &input : task().inputs) {
      for (size_t writer : input.writers) {
        start = std::max(start, tasks_[writer].end);
        if (input.block == block)
          firstCopy =
              std::min(firstCopy, tasks_[writer].spilled ? clocks_.nextLoad() : tasks_[writer].end);
      }
    }
    return std::min(start, firstCopy);
  }

  /// The traffic that driving a block out causes. One that is needed soon counts for more.
  double priceOf(size_t block) const {
    const BlockState &state = blocks_[block];
    int64_t trips =
        problem_.buffers[graph_.blocks[block].buffer].constant ? 1 : problem_.machine.frames;
    trips *= state.writers.empty() ? 1 : 2;
    auto distance = static_cast<double>(state.users.back() - position_);
    return static_cast<double>(trips * graph_.blocks[block].bytes) / std::sqrt(1 + distance);
  }

  void occupy(size_t block, Arena::Place place) {
    BlockState &state = blocks_[block];
    state.region = schedule_.regions.size();
    state.since = state.until = place.time;
    arena_.take(schedule_.regions.emplace_back(graph_.blocks[block].cores, place.address,
                                               graph_.blocks[block].bytes),
                block);
  }

  void release(size_t block) {
    BlockState &state = blocks_[block];
    if (state.region)
      arena_.release(schedule_.regions[*state.region], state.until);
    state = {.users = std::move(state.users)};
  }

  /// What was written into a block and is still to be read, and the cycle from which it is there.
  std::pair<llvm::SmallVector<Placement>, int64_t> contentsOf(size_t block) const {
    llvm::SmallVector<Area> areas;
    int64_t ready = blocks_[block].since;
    for (size_t writer : blocks_[block].writers) {
      ready = std::max(ready, tasks_[writer].end);
      if (tasks_[writer].lastRead >= position_)
        areas.push_back(outputOf(writer).area);
    }
    auto viewOf = [&](const Area &area) {
      return problem_.viewOf(graph_.blocks[block].buffer, area);
    };
    return {llvm::to_vector(llvm::map_range(joinAreas(areas), viewOf)), ready};
  }

  void relocate(size_t block, Arena::Place place) {
    auto [views, ready] = contentsOf(block);
    auto sources = llvm::to_vector(
        llvm::map_range(views, [&](const Placement &view) { return siteOf(block, view); }));
    BlockState &state = blocks_[block];
    Schedule::Region old = schedule_.regions[state.region.value()];
    int64_t busy = state.until;
    occupy(block, place);
    state.brought.clear();
    for (auto [view, from] : llvm::zip(views, sources)) {
      Span time = clocks_.work(coreOf(block), Engine::Store, std::max(ready, state.since),
                               problem_.costs->copyCycles(view));
      state.since =
          add({nest().id, coreOf(block), Engine::Store, std::nullopt, {from, siteOf(block, view)}},
              time, block);
    }
    arena_.release(old, std::max(busy, state.since));
  }

  void evict(size_t block) {
    auto [views, ready] = contentsOf(block);
    for (const Placement &view : views)
      store(block, siteOf(block, view), view, ready);
    for (size_t writer : blocks_[block].writers)
      tasks_[writer].spilled = true;
    schedule_.spilledBytes += graph_.blocks[block].bytes;
    release(block);
  }

  // Steps. Each returns the cycle at which it ends.

  Site siteOf(size_t block, const Placement &view) const {
    int64_t skipped = graph_.blocks[block].rows.begin * problem_.buffers[view.buffer].columns;
    return {{blocks_[block].region.value(), view.offset - skipped, view.type, view.layout}};
  }

  Site siteOf(const Task::Use &use) const {
    if (!use.block)
      return {use.part, /*inDram=*/true};
    if (holdsRows(use.block))
      return siteOf(*use.block, use.part);
    Layout layout = nest().streams()[use.stream]->compactLayout(use.part.layout.shape());
    return {{blocks_[*use.block].region.value(), 0, use.part.type, layout}};
  }

  int64_t add(Schedule::Step step, Span time, llvm::ArrayRef<size_t> blocks) {
    step.start = time.begin;
    step.phase = nest().phase;
    schedule_.steps.push_back(std::move(step));
    for (size_t block : blocks)
      blocks_[block].until = std::max(blocks_[block].until, time.end);
    return time.end;
  }

  int64_t load(size_t block, Site to, Placement view) {
    alignAxes(view, to.view);
    int64_t ready = std::max(blocks_[block].since, storedAt_[view.buffer]);
    Span time = clocks_.load(ready, problem_.trafficOf(view, to.view.layout));
    return add({nest().id, coreOf(block), Engine::Load, std::nullopt, {Site{view, true}, to}}, time,
               block);
  }

  void store(size_t block, Site from, Placement view, int64_t ready) {
    alignAxes(view, from.view);
    Span time = clocks_.store(coreOf(block), ready, problem_.trafficOf(view, from.view.layout));
    storedAt_[view.buffer] = std::max(storedAt_[view.buffer], time.end);
    add({nest().id, coreOf(block), Engine::Store, std::nullopt, {from, Site{view, true}}}, time,
        block);
  }

  /// Puts the axes of a transfer in their order in SRAM, which makes its runs longest.
  static void alignAxes(Placement &dram, Placement &sram) {
    Dims order = identityOrder(sram.layout.rank());
    std::ranges::stable_sort(order, std::greater(),
                             [&](int64_t axis) { return sram.layout.stride(axis); });
    dram.layout = transposed(dram.layout, order);
    sram.layout = transposed(sram.layout, order);
  }

  int64_t copy(size_t from, size_t to, const Placement &view, int64_t ready) {
    int core = coreOf(from);
    ready = std::max(ready, blocks_[from].since);
    // A long store must not hold up a halo, so an idle vector engine takes over.
    bool storeIsBusy =
        clocks_.of(core, Engine::Store) > std::max(ready, clocks_.of(core, Engine::Vector));
    Engine engine = core == coreOf(to) && storeIsBusy ? Engine::Vector : Engine::Store;
    Span time = clocks_.work(core, engine, std::max(ready, blocks_[to].since),
                             problem_.costs->copyCycles(view));
    return add({nest().id, core, engine, std::nullopt, {siteOf(from, view), siteOf(to, view)}},
               time, {from, to});
  }

  std::optional<int64_t> broughtAt(size_t block, const Area &area) const {
    for (const auto &[brought, time] : blocks_[block].brought)
      if (brought.contains(area))
        return time;
    return std::nullopt;
  }

  /// Brings what an input's block of rows lacks, from the blocks that it was written to.
  int64_t gatherRows(const Task::Use &input) {
    struct Source {
      llvm::SmallVector<Area> areas;
      int64_t ready = 0;
    };
    size_t block = input.block.value();
    int64_t ready = 0;
    // By block, or by nothing for DRAM.
    std::map<std::optional<size_t>, Source> sources;
    for (size_t writer : input.writers) {
      const TaskState &state = tasks_[writer];
      Area area = outputOf(writer).area & input.area;
      std::optional<size_t> from = state.spilled ? std::nullopt : outputOf(writer).block;
      if (std::optional<int64_t> time = from == block ? state.end : broughtAt(block, area)) {
        ready = std::max(ready, *time);
        continue;
      }
      sources[from].areas.push_back(area);
      sources[from].ready = std::max(sources[from].ready, state.end);
    }
    for (const auto &[from, source] : sources) {
      for (const Area &area : joinAreas(source.areas)) {
        Placement view = problem_.viewOf(input.part.buffer, area);
        int64_t end =
            from ? copy(*from, block, view, source.ready) : load(block, siteOf(block, view), view);
        blocks_[block].brought.emplace_back(area, end);
        ready = std::max(ready, end);
      }
    }
    return ready;
  }

  int64_t fetch(const Task::Use &input) {
    if (!input.block)
      return storedAt_[input.part.buffer];
    if (holdsRows(input.block))
      return gatherRows(input);
    auto &brought = blocks_[*input.block].brought;
    if (brought.empty())
      brought.emplace_back(input.area, load(*input.block, siteOf(input), input.part));
    return brought[0].second;
  }

  void compute() {
    const Task &now = task();
    Schedule::Step step{nest().id, now.core, nest().engine, now.tile};
    step.sites.resize(nest().inputs.size() + 2);
    int64_t ready = 0;
    // Constants come last among the inputs. They are loaded first, as they wait for no layer.
    for (const Task::Use &input : llvm::reverse(now.inputs)) {
      ready = std::max(ready, fetch(input));
      step.sites[input.stream] = siteOf(input);
    }
    for (size_t block : now.blocks())
      ready = std::max(ready, blocks_[block].since);
    if (now.output)
      step.sites[now.output->stream] = siteOf(*now.output);
    if (now.partialSums)
      step.sites.back() =
          Site{{blocks_[*now.partialSums].region.value(), 0, nest().partialType.value(),
                Layout::rowMajor(nest().output.boxFor(now.tile).shape)}};
    Span time = clocks_.work(now.core, nest().engine, ready, now.cycles);
    tasks_[order_[position_]].end = add(std::move(step), time, now.blocks());
    if (now.output && holdsRows(now.output->block))
      blocks_[now.output->block.value()].writers.push_back(order_[position_]);
    else if (now.output)
      store(now.output->block.value(), siteOf(*now.output), now.output->part, time.end);
  }

  const Problem &problem_;
  const TaskGraph &graph_;
  llvm::ArrayRef<size_t> order_;
  size_t position_ = 0;
  Arena arena_;
  Clocks clocks_;
  std::vector<BlockState> blocks_;
  std::vector<TaskState> tasks_;
  /// For each buffer, when its stores so far have ended.
  Dims storedAt_;
  Schedule schedule_;
};

} // namespace

Schedule layOut(const Problem &problem, const TaskGraph &graph, llvm::ArrayRef<size_t> order) {
  return Timeline(problem, graph, order).run();
}

} // namespace dx
