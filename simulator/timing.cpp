// Event-driven timing. At each instant the chip settles: work ends, signals arrive, commands are
// queued and new work starts. Then time jumps to the next instant at which anything can change.
#include "simulator/timing.h"

#include "support/error.h"
#include "targets/cost.h"

#include <queue>

namespace dx {
namespace {

constexpr int64_t kNever = std::numeric_limits<int64_t>::max();
/// DRAM traffic is counted in parts of a byte, so that up to 16 clients' shares are exact.
constexpr int64_t kParts = 720720;

/// Something that takes time: a count of cycles, or traffic to DRAM.
struct Work {
  bool busy = false;
  int64_t end = kNever;
  int64_t parts = 0;

  void wait(int64_t until) { *this = {true, until, 0}; }
  void transfer(int64_t bytes) { *this = {true, kNever, bytes * kParts}; }
  bool usesDram() const { return busy && end == kNever; }
  bool isOver(int64_t now) const { return busy && (usesDram() ? parts <= 0 : end <= now); }
};

struct Queue {
  /// The instructions that hold a place in it. The first `accepted` have passed their waits.
  std::deque<size_t> waiting;
  size_t accepted = 0;
  Work work;
};

struct Core {
  /// The next instructions to fetch and to queue, and the end of this core's.
  size_t fetched = 0;
  size_t queued = 0;
  size_t end = 0;
  Work fetch;
  Work writes;
  std::array<Queue, kEngines> queues;
  std::array<int64_t, kSemaphores> semaphores{};
};

class Chip {
public:
  Chip(const proto::Program &program, llvm::ArrayRef<Instruction> instructions)
      : program_(program), target_(program.target()), instructions_(instructions),
        cores_(target_.cores()) {
    timing_.spans.resize(instructions.size());
    timing_.fetched.resize(instructions.size());
    for (auto [index, instruction] : llvm::enumerate(instructions))
      if (Core &core = cores_[instruction.command.core]; instruction.position == 0)
        core.fetched = core.queued = core.end = index;
  }

  Timing run() {
    // The host's time is not modelled, so a phase starts as soon as the one before has ended.
    size_t released = 0;
    for (int phase = 0; released < instructions_.size(); ++phase) {
      released += release(phase);
      for (now_ = timing_.cycles + target_.dram_latency();
           settle(), timing_.order.size() < released;)
        advance();
    }
    return std::move(timing_);
  }

private:
  struct Arrival {
    int64_t time;
    Signal signal;
    bool operator<(const Arrival &other) const { return time > other.time; }
  };

  const Command &command(size_t index) const { return instructions_[index].command; }

  /// Lets the cores fetch the commands of a phase, and counts them.
  size_t release(int phase) {
    size_t count = 0;
    for (auto [number, core] : llvm::enumerate(cores_))
      for (; core.end < instructions_.size() && instructions_[core.end].phase == phase &&
             std::cmp_equal(command(core.end).core, number);
           ++core.end)
        ++count;
    return count;
  }

  void settle() {
    for (; !arrivals_.empty() && arrivals_.top().time <= now_; arrivals_.pop())
      ++cores_[arrivals_.top().signal.core].semaphores.at(arrivals_.top().signal.semaphore);
    for (Core &core : cores_) {
      for (Queue &queue : core.queues)
        retire(queue);
      process(core);
      for (Queue &queue : core.queues) {
        accept(core, queue);
        start(queue);
      }
    }
  }

  void retire(Queue &queue) {
    if (!queue.work.isOver(now_))
      return;
    size_t index = queue.waiting.front();
    queue.waiting.pop_front();
    --queue.accepted;
    queue.work = {};
    timing_.spans[index].end = timing_.cycles = now_;
    timing_.order.push_back(index);
    for (Signal signal : command(index).signals) {
      bool local = signal.core == command(index).core;
      arrivals_.push({now_ + (local ? kLocalSignalCycles : kRemoteSignalCycles), signal});
    }
  }

  /// The command processor: it fetches each command's writes, makes them, and queues the command.
  void process(Core &core) {
    if (core.fetch.isOver(now_)) {
      core.fetch = {};
      timing_.fetched[core.fetched++] = now_;
    }
    if (core.writes.isOver(now_)) {
      Queue &queue = core.queues.at(static_cast<size_t>(command(core.queued).engine));
      if (queue.waiting.size() < kQueueDepth) {
        timing_.spans[core.queued].queued = now_;
        queue.waiting.push_back(core.queued++);
        core.writes = {};
      }
    }
    if (!core.writes.busy && core.queued < core.fetched)
      core.writes.wait(now_ + instructions_[core.queued].writes);
    if (!core.fetch.busy && core.fetched < std::min(core.end, core.queued + kQueueDepth))
      transfer(core.fetch, kBytesPerWrite * instructions_[core.fetched].writes);
  }

  void transfer(Work &work, int64_t bytes) {
    work.transfer(bytes);
    timing_.dramBytes += bytes;
  }

  /// The first semaphore that keeps a command waiting.
  static std::optional<int> blocker(const Core &core, const Command &command) {
    for (int semaphore : command.waits)
      if (core.semaphores.at(semaphore) < llvm::count(command.waits, semaphore))
        return semaphore;
    return std::nullopt;
  }

  /// A DMA accepts commands while it works on an earlier one, so their latencies overlap.
  void accept(Core &core, Queue &queue) {
    for (; queue.accepted < queue.waiting.size(); ++queue.accepted) {
      size_t index = queue.waiting[queue.accepted];
      if ((queue.accepted > 0 && !isDma(command(index).engine)) || blocker(core, command(index)))
        return;
      for (int semaphore : command(index).waits)
        --core.semaphores.at(semaphore);
      timing_.spans[index].start = now_;
    }
  }

  /// When an idle engine can start on its next command.
  int64_t readyTime(const Queue &queue) const {
    if (queue.work.busy || queue.accepted == 0)
      return kNever;
    size_t index = queue.waiting.front();
    return timing_.spans[index].start + (usesDram(command(index)) ? target_.dram_latency() : 0);
  }

  void start(Queue &queue) {
    if (readyTime(queue) > now_)
      return;
    const Command &next = command(queue.waiting.front());
    if (usesDram(next))
      transfer(queue.work, dramBytes(target_, next));
    else
      queue.work.wait(now_ + cycles(target_, next));
  }

  void advance() {
    int64_t next = arrivals_.empty() ? kNever : arrivals_.top().time;
    llvm::SmallVector<Work *, 16> clients;
    auto consider = [&](Work &work) {
      if (work.usesDram())
        clients.push_back(&work);
      else if (work.end > now_)
        next = std::min(next, work.end);
    };
    for (Core &core : cores_) {
      consider(core.fetch);
      consider(core.writes);
      for (Queue &queue : core.queues) {
        consider(queue.work);
        next = std::min(next, readyTime(queue));
      }
    }
    int64_t share =
        std::min(kDmaBytesPerCycle * kParts, target_.dram_bytes_per_cycle() * kParts /
                                                 std::max<int64_t>(1, std::ssize(clients)));
    for (const Work *client : clients)
      next = std::min(next, now_ + ceilDiv(client->parts, share));
    if (next == kNever)
      throw deadlock();
    if (!clients.empty())
      serve(clients, share, next);
    now_ = next;
  }

  void serve(llvm::ArrayRef<Work *> clients, int64_t share, int64_t until) {
    auto &moved = timing_.dramMoved;
    double bytes = moved.empty() ? 0 : moved.back().second;
    if (moved.empty() || moved.back().first < now_)
      moved.emplace_back(now_, bytes);
    for (Work *client : clients) {
      bytes += static_cast<double>(std::min(client->parts, (until - now_) * share)) / kParts;
      client->parts -= (until - now_) * share;
    }
    moved.emplace_back(until, bytes);
  }

  Error deadlock() const {
    std::string cause;
    for (const Core &core : cores_) {
      for (const Queue &queue : core.queues)
        if (!queue.waiting.empty())
          cause += std::format("\n    {} waits for semaphore {}",
                               describe(program_, instructions_[queue.waiting.front()]),
                               blocker(core, command(queue.waiting.front())).value_or(-1));
      if (core.queued < core.end)
        cause += std::format("\n    {} waits for room in its queue",
                             describe(program_, instructions_[core.queued]));
    }
    return Error(std::format("deadlock at cycle {}", now_), "no command can go on:" + cause);
  }

  const proto::Program &program_;
  const Target &target_;
  llvm::ArrayRef<Instruction> instructions_;
  std::vector<Core> cores_;
  std::priority_queue<Arrival> arrivals_;
  int64_t now_ = 0;
  Timing timing_;
};

} // namespace

std::vector<Phase> phasesOf(const proto::Program &program, llvm::ArrayRef<Instruction> instructions,
                            llvm::ArrayRef<size_t> order) {
  std::vector<Phase> phases;
  for (int i = 0; i <= program.host_size(); ++i) {
    auto own = order.take_while([&](size_t index) { return instructions[index].phase == i; });
    order = order.drop_front(own.size());
    phases.push_back({i == 0 ? program.inputs() : program.host(i - 1).outputs(), own,
                      i == program.host_size() ? program.outputs() : program.host(i).inputs()});
  }
  return phases;
}

Timing timeProgram(const proto::Program &program, llvm::ArrayRef<Instruction> instructions) {
  return Chip(program, instructions).run();
}

} // namespace dx
