// Each engine has a clock: for every engine, the last of its commands that is known to be finished.
// A command that conflicts with a later one than that waits for it, and learns what that one knew.
#include "codegen/passes.h"
#include "dialects/diagnostics.h"

#include <map>

using namespace mlir;

namespace dx {

#define GEN_PASS_DEF_SYNCHRONIZE
#include "codegen/passes.h.inc"

namespace {

using Clock = SmallVector<int64_t, 12>;

class Synchronizer {
public:
  explicit Synchronizer(func::FuncOp function) {
    int cores = 1;
    bool afterHost = false;
    for (Operation &next : function.getOps()) {
      afterHost |= isa<atom::HostOp>(next);
      if (auto op = dyn_cast<atom::CommandOp>(next)) {
        steps_.emplace_back(op, op.getCommand(), std::exchange(afterHost, false));
        cores = std::max(cores, steps_.back().command.core + 1);
      }
    }
    engines_ = static_cast<size_t>(cores) * kEngines;
  }

  void run() {
    AccessLog log(engines_);
    std::vector<Clock> clocks(engines_, Clock(engines_, -1));
    for (auto [index, step] : llvm::enumerate(steps_)) {
      if (step.afterHost)
        log = AccessLog(engines_);
      Clock &clock = clocks[step.command.queue()];
      clock[step.command.queue()] = static_cast<int64_t>(index);
      Clock needed = clock;
      for (auto [operand, view] : llvm::zip(step.command.operands, step.op->getOperands())) {
        if (view.getDefiningOp()->getOperand(0).getDefiningOp<atom::ConstantOp>())
          continue;
        for (const Access &access : accessesOf(operand)) {
          log.raiseToConflicts(access, needed);
          log.record(access, step.command.queue(), static_cast<int64_t>(index));
        }
      }
      waitFor(needed, step.command, clock);
      step.clock = clock;
    }
    for (const Step &step : steps_)
      write(step);
  }

private:
  struct Step {
    atom::CommandOp op;
    Command command;
    /// The host has just run, and so every earlier command has ended.
    bool afterHost;
    Clock clock;
  };

  void waitFor(Clock needed, Command &command, Clock &clock) {
    // The latest first, as it may know about the others.
    std::ranges::sort(needed, std::greater());
    for (int64_t index : needed) {
      if (index < 0 || index <= clock[steps_[index].command.queue()])
        continue;
      Step &earlier = steps_[index];
      int semaphore = semaphoreFor(earlier.command, command);
      earlier.command.signals.push_back({command.core, semaphore});
      command.waits.push_back(semaphore);
      for (auto [known, learnt] : llvm::zip(clock, earlier.clock))
        known = std::max(known, learnt);
    }
  }

  int semaphoreFor(const Command &from, const Command &to) {
    auto &ofCore = semaphores_[to.core];
    int semaphore = ofCore.try_emplace({from.queue(), to.queue()}, ofCore.size()).first->second;
    if (semaphore >= kSemaphores)
      throw Error(std::format("core {} needs more than {} semaphores", to.core, kSemaphores), "",
                  "choose a target with fewer cores");
    return semaphore;
  }

  /// Waits and signals that do not fit the command go on empty ones before and after it.
  static void write(const Step &step) {
    atom::CommandOp op = step.op;
    OpBuilder builder(op);
    auto nop = [&] {
      return atom::createCommand(builder, op.getLoc(), {step.command.core, step.command.engine},
                                 {});
    };
    ArrayRef<int> waits = step.command.waits;
    for (; waits.size() > kMaxWaits; waits = waits.drop_front(kMaxWaits))
      nop().setWaits(waits.take_front(kMaxWaits));
    op.setWaits(waits);

    builder.setInsertionPointAfter(op);
    SmallVector<int32_t> numbers;
    for (Signal signal : step.command.signals)
      numbers.append({signal.core, signal.semaphore});
    constexpr size_t most = size_t{2} * kMaxSignals;
    op.setSignals(ArrayRef(numbers).take_front(most));
    for (size_t first = most; first < numbers.size(); first += most)
      nop().setSignals(ArrayRef(numbers).drop_front(first).take_front(most));
  }

  std::deque<Step> steps_;
  size_t engines_;
  /// By core, and then by the engines that signal and wait.
  std::map<int, std::map<std::pair<int, int>, int>> semaphores_;
};

struct Synchronize : impl::SynchronizeBase<Synchronize> {
  void runOnOperation() override {
    auto synchronize = [&] {
      for (auto alloc : getOperation().getOps<atom::AllocOp>())
        if (!alloc.getAddress() && !alloc->use_empty())
          throw Error("a buffer has no address", "", "run atom-allocate first");
      Synchronizer(getOperation()).run();
    };
    if (failed(reportingErrors(getOperation(), synchronize)))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
