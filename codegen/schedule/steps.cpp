#include "codegen/schedule/steps.h"

#include <map>

namespace dx {

/// Puts the axes of a transfer in their order in SRAM, which makes its runs longest.
static void alignAxes(Placement &dram, Placement &sram) {
  Dims order = memoryOrder(sram.layout);
  dram.layout = transposed(dram.layout, order);
  sram.layout = transposed(sram.layout, order);
}

StepWriter::StepWriter(const Problem &problem, const TaskGraph &graph, llvm::ArrayRef<size_t> order)
    : problem_(problem), graph_(graph), order_(order), clocks_(problem.machine),
      blocks_(graph.blocks.size()), tasks_(graph.tasks.size()), storedAt_(problem.buffers.size()) {
  for (auto [position, task] : llvm::enumerate(order))
    for (const Task::Use &input : graph.tasks[task].inputs)
      for (size_t writer : input.writers)
        tasks_[writer].lastRead = position;
}

void StepWriter::enter(size_t position) {
  position_ = position;
  clocks_.enter(nest().phase);
}

int64_t StepWriter::wantedTime(size_t block) const {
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

std::optional<Schedule::Region> StepWriter::regionOf(size_t block) const {
  std::optional<size_t> region = blocks_[block].region;
  return region ? std::optional(schedule_.regions[*region]) : std::nullopt;
}

void StepWriter::open(size_t block, Arena::Place place) {
  BlockState &state = blocks_[block];
  state.region = schedule_.regions.size();
  state.since = state.until = place.time;
  schedule_.regions.emplace_back(graph_.blocks[block].cores, place.address,
                                 graph_.blocks[block].bytes);
}

int64_t StepWriter::close(size_t block) { return std::exchange(blocks_[block], {}).until; }

std::pair<llvm::SmallVector<Placement>, int64_t> StepWriter::contentsOf(size_t block) const {
  llvm::SmallVector<Area> areas;
  int64_t ready = blocks_[block].since;
  for (size_t writer : blocks_[block].writers) {
    ready = std::max(ready, tasks_[writer].end);
    if (tasks_[writer].lastRead >= position_)
      areas.push_back(graph_.outputOf(writer).area);
  }
  auto viewOf = [&](const Area &area) {
    return problem_.viewOf(graph_.blocks[block].buffer, area);
  };
  return {llvm::to_vector(llvm::map_range(joinAreas(areas), viewOf)), ready};
}

int64_t StepWriter::move(size_t block, Arena::Place place) {
  auto [views, ready] = contentsOf(block);
  auto sources = llvm::to_vector(
      llvm::map_range(views, [&](const Placement &view) { return siteOf(block, view); }));
  BlockState &state = blocks_[block];
  int64_t busy = state.until;
  open(block, place);
  state.brought.clear();
  for (auto [view, from] : llvm::zip(views, sources)) {
    Span time = clocks_.work(coreOf(block), Engine::Store, std::max(ready, state.since),
                             problem_.costs->copyCycles(view));
    state.since =
        add({nest().id, coreOf(block), Engine::Store, std::nullopt, {from, siteOf(block, view)}},
            time, block);
  }
  return std::max(busy, state.since);
}

void StepWriter::spill(size_t block) {
  auto [views, ready] = contentsOf(block);
  for (const Placement &view : views)
    store(block, siteOf(block, view), view, ready);
  for (size_t writer : blocks_[block].writers)
    tasks_[writer].spilled = true;
  schedule_.spilledBytes += graph_.blocks[block].bytes;
}

Schedule::Site StepWriter::siteOf(size_t block, const Placement &view) const {
  int64_t skipped = graph_.blocks[block].rows.begin * problem_.buffers[view.buffer].columns;
  return {{blocks_[block].region.value(), view.offset - skipped, view.type, view.layout}};
}

Schedule::Site StepWriter::siteOf(const Task::Use &use) const {
  if (!use.block)
    return {use.part, /*inDram=*/true};
  if (graph_.holdsRows(use.block))
    return siteOf(*use.block, use.part);
  Layout layout = nest().streams()[use.stream]->compactLayout(use.part.layout.shape());
  return {{blocks_[*use.block].region.value(), 0, use.part.type, layout}};
}

int64_t StepWriter::add(Schedule::Step step, Span time, llvm::ArrayRef<size_t> blocks) {
  step.start = time.begin;
  step.phase = nest().phase;
  schedule_.steps.push_back(std::move(step));
  for (size_t block : blocks)
    blocks_[block].until = std::max(blocks_[block].until, time.end);
  return time.end;
}

int64_t StepWriter::load(size_t block, Site to, Placement view) {
  alignAxes(view, to.view);
  int64_t ready = std::max(blocks_[block].since, storedAt_[view.buffer]);
  Span time = clocks_.load(ready, problem_.trafficOf(view, to.view.layout));
  return add({nest().id, coreOf(block), Engine::Load, std::nullopt, {Site{view, true}, to}}, time,
             block);
}

int64_t StepWriter::store(size_t block, Site from, Placement view, int64_t ready) {
  alignAxes(view, from.view);
  Span time = clocks_.store(coreOf(block), ready, problem_.trafficOf(view, from.view.layout));
  storedAt_[view.buffer] = std::max(storedAt_[view.buffer], time.end);
  return add({nest().id, coreOf(block), Engine::Store, std::nullopt, {from, Site{view, true}}},
             time, block);
}

int64_t StepWriter::copy(size_t from, size_t to, const Placement &view, int64_t ready) {
  int core = coreOf(from);
  ready = std::max(ready, blocks_[from].since);
  // A long store must not hold up a halo, so an idle vector engine takes over.
  bool storeIsBusy =
      clocks_.of(core, Engine::Store) > std::max(ready, clocks_.of(core, Engine::Vector));
  Engine engine = core == coreOf(to) && storeIsBusy ? Engine::Vector : Engine::Store;
  Span time = clocks_.work(core, engine, std::max(ready, blocks_[to].since),
                           problem_.costs->copyCycles(view));
  return add({nest().id, core, engine, std::nullopt, {siteOf(from, view), siteOf(to, view)}}, time,
             {from, to});
}

std::optional<int64_t> StepWriter::broughtAt(size_t block, const Area &area) const {
  for (const auto &[brought, time] : blocks_[block].brought)
    if (brought.contains(area))
      return time;
  return std::nullopt;
}

/// Brings what an input's block of rows lacks, from the blocks that it was written to.
int64_t StepWriter::gatherRows(const Task::Use &input) {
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
    Area area = graph_.outputOf(writer).area & input.area;
    std::optional<size_t> from = state.spilled ? std::nullopt : graph_.outputOf(writer).block;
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

int64_t StepWriter::fetch(const Task::Use &input) {
  if (!input.block)
    return storedAt_[input.part.buffer];
  if (graph_.holdsRows(input.block))
    return gatherRows(input);
  auto &brought = blocks_[*input.block].brought;
  if (brought.empty())
    brought.emplace_back(input.area, load(*input.block, siteOf(input), input.part));
  return brought[0].second;
}

void StepWriter::compute() {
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
        Site{nest().partialSums(blocks_[*now.partialSums].region.value(), now.tile)};
  Span time = clocks_.work(now.core, nest().engine, ready, now.cycles);
  tasks_[order_[position_]].end = add(std::move(step), time, now.blocks());
  if (now.output && graph_.holdsRows(now.output->block))
    blocks_[now.output->block.value()].writers.push_back(order_[position_]);
  else if (now.output)
    store(now.output->block.value(), siteOf(*now.output), now.output->part, time.end);
}

Schedule StepWriter::finish() {
  std::ranges::stable_sort(schedule_.steps, {}, &Schedule::Step::start);
  schedule_.cycles = clocks_.end();
  schedule_.dramCycles = clocks_.dramBusy();
  return std::move(schedule_);
}

} // namespace dx
