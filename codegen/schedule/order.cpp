#include "codegen/schedule/order.h"

#include "codegen/schedule/clocks.h"

#include "llvm/ADT/Sequence.h"

#include <deque>

namespace dx {
namespace {

/// The sum, over the steps of an order, of the bytes that are alive.
double byteSteps(const Problem &problem, DimsRef order) {
  std::vector<std::optional<Span>> lives(problem.buffers.size());
  for (auto [step, layer] : llvm::enumerate(order)) {
    Span now{static_cast<int64_t>(step), static_cast<int64_t>(step)};
    for (const Stream *stream : problem.layers[layer].streams())
      lives[stream->home.buffer] = lives[stream->home.buffer].value_or(now) | now;
  }
  double sum = 0;
  for (auto [buffer, life] : llvm::zip(problem.buffers, lives))
    sum += life && !buffer.livesInDram ? static_cast<double>(buffer.bytes() * life->size()) : 0;
  return sum;
}

/// Each task comes when the first that needs it is due.
class DepthFirst {
public:
  explicit DepthFirst(const TaskGraph &graph)
      : graph_(graph), taken_(graph.tasks.size()), read_(graph.tasks.size()) {}

  std::vector<size_t> orderOf(const Group &group) {
    auto tasks = llvm::to_vector(llvm::seq(graph_.starts[group.first], graph_.starts[group.end]));
    for (size_t task : tasks)
      for (const Task::Use &input : graph_.tasks[task].inputs)
        for (size_t writer : input.writers)
          read_[writer] = true;
    // The group's results advance together.
    if (!group.tiled)
      std::ranges::stable_sort(tasks, {}, [&](size_t task) {
        return std::pair<bool, double>(read_[task], graph_.tasks[task].progress);
      });
    for (size_t task : tasks)
      pull(task);
    return std::exchange(order_, {});
  }

private:
  void pull(size_t task) {
    if (taken_[task])
      return;
    taken_[task] = true;
    for (const Task::Use &input : graph_.tasks[task].inputs)
      for (size_t writer : input.writers)
        pull(writer);
    order_.push_back(task);
  }

  const TaskGraph &graph_;
  std::vector<bool> taken_;
  /// By a task of the groups so far.
  std::vector<bool> read_;
  std::vector<size_t> order_;
};

/// List scheduling on the engines that compute. What tasks open ahead of their turn must fit the
/// SRAM that their group leaves free.
class Interleaver {
public:
  Interleaver(const Problem &problem, const TaskGraph &graph)
      : problem_(problem), graph_(graph), states_(graph.tasks.size()), opened_(graph.blocks.size()),
        expected_(graph.blocks.size()), waiting_(problem.machine.cores), clocks_(problem.machine) {}

  void add(size_t task, const Group &group) {
    State &state = states_[task];
    state.rank = ranks_++;
    state.allowance = std::max(group.aheadBytes + std::max<int64_t>(group.spareBytes, 0) / 2,
                               problem_.machine.sramBytes / 32);
    for (const Task::Use &input : graph_.tasks[task].inputs)
      if (input.block && graph_.blocks[*input.block].kind == Block::Kind::Copy &&
          !expected_[*input.block]) {
        const Block &block = graph_.blocks[*input.block];
        loadedBytes_ += block.bytes * problem_.copiesOf(block.buffer);
        expected_[*input.block] = true;
      }
    state.loaded = loadedBytes_ / problem_.machine.dramBytesPerCycle;
    waiting_[graph_.tasks[task].core].push_back(task);
  }

  /// Orders all the tasks that were added.
  void drain(std::vector<size_t> &order) {
    while (std::optional<size_t> task = next()) {
      const Task &chosen = graph_.tasks[*task];
      states_[*task].openedBytes = bytesToOpen(chosen);
      states_[*task].end =
          clocks_.work(chosen.core, engineOf(chosen), startOf(*task).value(), chosen.cycles).end;
      for (size_t block : chosen.blocks())
        opened_[block] = true;
      std::deque<size_t> &waiting = waiting_[chosen.core];
      while (!waiting.empty() && states_[waiting.front()].end)
        waiting.pop_front();
      order.push_back(*task);
    }
  }

private:
  /// How many of a core's tasks are looked at.
  static constexpr int kWindow = 48;
  /// Passing a task is not worth a smaller gain, in cycles.
  static constexpr int64_t kLeastGain = 16;

  struct State {
    size_t rank = 0;
    int64_t allowance = 0;
    /// When DRAM can have given all that it needs.
    int64_t loaded = 0;
    int64_t openedBytes = 0;
    std::optional<int64_t> end;
  };

  Engine engineOf(const Task &task) const { return problem_.layers[task.layer].engine; }

  int64_t bytesToOpen(const Task &task) const {
    int64_t bytes = 0;
    for (size_t index : task.blocks()) {
      const Block &block = graph_.blocks[index];
      // A copy of an activation is gone with its task.
      bool stays = block.kind == Block::Kind::Rows || problem_.buffers[block.buffer].constant;
      bytes += stays && !opened_[index] ? block.bytes : 0;
    }
    return bytes;
  }

  /// Nothing while a task that it needs has no place in the order.
  std::optional<int64_t> startOf(size_t index) const {
    // A guess at a copy will do, and this is too busy a place to ask the cost model.
    constexpr int64_t copyStart = 16;
    const Task &task = graph_.tasks[index];
    int64_t start = std::max(clocks_.of(task.core, engineOf(task)), states_[index].loaded);
    for (const Task::Use &input : task.inputs) {
      for (size_t writer : input.writers) {
        std::optional<int64_t> end = states_[writer].end;
        if (!end)
          return std::nullopt;
        const Task::Use &written = graph_.outputOf(writer);
        int64_t copied = (written.area & input.area).size() / kAlignment;
        start = std::max(start, *end + (written.block == input.block ? 0 : copyStart + copied));
      }
    }
    return start;
  }

  /// A layer that is ahead already gets less of the allowance, so that others can be ahead too.
  bool mayPass(size_t task,
               const llvm::iterator_range<std::deque<size_t>::const_iterator> &window) const {
    int64_t bytes = bytesToOpen(graph_.tasks[task]);
    int64_t ownAhead = 0;
    for (size_t other : window) {
      bytes += states_[other].openedBytes;
      ownAhead +=
          states_[other].openedBytes > 0 && graph_.tasks[other].layer == graph_.tasks[task].layer
              ? 1
              : 0;
    }
    return bytes * (1 + ownAhead) <= states_[*window.begin()].allowance;
  }

  std::optional<size_t> next() {
    std::optional<size_t> best;
    int64_t soonest = 0;
    for (const std::deque<size_t> &waiting : waiting_) {
      auto window = llvm::make_range(
          waiting.begin(),
          std::next(waiting.begin(), std::min<int64_t>(kWindow, std::ssize(waiting))));

      for (size_t task : window) {
        std::optional<int64_t> start = states_[task].end ? std::nullopt : startOf(task);
        if (!start)
          continue;
        bool passes = best && states_[task].rank > states_[*best].rank;
        if (best && (passes ? *start + kLeastGain >= soonest : *start > soonest + kLeastGain))
          continue;
        if (task == waiting.front() || mayPass(task, window))
          std::tie(best, soonest) = std::pair(task, *start);
      }
    }
    return best;
  }

  const Problem &problem_;
  const TaskGraph &graph_;
  std::vector<State> states_;
  /// For each block: whether an ordered task uses it, and whether an added one does.
  std::vector<bool> opened_;
  std::vector<bool> expected_;
  /// For each core, its tasks by rank, from the first that is not ordered yet.
  std::vector<std::deque<size_t>> waiting_;
  Clocks clocks_;
  size_t ranks_ = 0;
  int64_t loadedBytes_ = 0;
};

} // namespace

void orderLayers(Problem &problem) {
  auto producers = problem.producers();
  Dims toEnd(problem.layers.size());
  for (size_t layer = toEnd.size(); layer-- > 0;)
    for (size_t producer : producers[layer])
      toEnd[producer] = std::max(toEnd[producer], toEnd[layer] + 1);
  Dims given = identityOrder(toEnd.size());
  Dims late = given;
  std::ranges::stable_sort(late, {}, [&](int64_t layer) {
    return std::pair(problem.layers[layer].phase, -toEnd[layer]);
  });
  if (byteSteps(problem, late) >= byteSteps(problem, given))
    return;
  std::vector<Nest> layers = std::move(problem.layers);
  problem.layers.clear();
  for (int64_t layer : late)
    problem.layers.push_back(std::move(layers[layer]));
}

std::vector<size_t> orderTasks(const Problem &problem, const Plan &plan, const TaskGraph &graph) {
  std::vector<size_t> order;
  DepthFirst depthFirst(graph);
  Interleaver interleaver(problem, graph);
  int phase = 0;
  for (const Group &group : plan.groups) {
    // No task passes a tiled layer or a host graph.
    if (group.tiled || problem.layers[group.first].phase != phase)
      interleaver.drain(order);
    phase = problem.layers[group.first].phase;
    for (size_t task : depthFirst.orderOf(group))
      group.tiled ? order.push_back(task) : interleaver.add(task, group);
  }
  interleaver.drain(order);
  return order;
}

} // namespace dx
