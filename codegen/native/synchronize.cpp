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
  explicit Synchronizer(int cores)
      : cores_(cores), engines_(static_cast<size_t>(cores) * kEngines), log_(engines_),
        clocks_(engines_, Clock(engines_, -1)), semaphores_(cores) {}

  void run(func::FuncOp function) {
    for (Operation &next : function.getOps()) {
      // The host runs when every earlier command has ended.
      if (isa<atom::HostOp>(next))
        log_ = AccessLog(engines_);
      if (auto op = dyn_cast<atom::CommandOp>(next))
        add(op);
    }
    for (const Step &step : steps_)
      write(step);
  }

private:
  struct Step {
    atom::CommandOp op;
    Command command;
    Clock clock;
  };

  /// A core's semaphores, by the queues that signal and wait.
  struct Semaphores {
    std::map<std::pair<int, int>, int> numbers;
    /// How many join it to another core, apart from those between the store engines.
    int direct = 0;
  };

  void add(atom::CommandOp op) {
    Command command = op.getCommand();
    SmallVector<Access> accesses;
    for (auto [operand, view] : llvm::zip(command.operands, op->getOperands()))
      if (!view.getDefiningOp()->getOperand(0).getDefiningOp<atom::ConstantOp>())
        accesses.append(accessesOf(operand));
    Clock needed = clocks_[command.queue()];
    for (const Access &access : accesses)
      log_.raiseToConflicts(access, needed);

    // Relays come before the command, so they must be in place before it learns anything. Some
    // semaphores are kept for them, and for the engines of one core.
    int room =
        kSemaphores - kEngines * (kEngines - 1) - (cores_ - 1) - semaphores_[command.core].direct;
    for (int64_t &index : needed)
      if (index >= 0 && !knows(command, index) &&
          needsDirectSemaphore(steps_[index].command, command) && room-- <= 0)
        index = relay(index, op, command.core);
    // The latest first, as it may know about the others.
    std::ranges::sort(needed, std::greater());
    for (int64_t index : needed)
      if (index >= 0)
        waitFor(index, command);
    int queue = command.queue();
    int64_t index = append(op, std::move(command));
    for (const Access &access : accesses)
      log_.record(access, queue, index);
  }

  bool knows(const Command &command, int64_t index) const {
    return index <= clocks_[command.queue()][steps_[index].command.queue()];
  }

  int64_t append(atom::CommandOp op, Command command) {
    Clock &clock = clocks_[command.queue()];
    clock[command.queue()] = std::ssize(steps_);
    steps_.emplace_back(op, std::move(command), clock);
    return std::ssize(steps_) - 1;
  }

  bool needsDirectSemaphore(const Command &from, const Command &to) const {
    return from.core != to.core && (from.engine != Engine::Store || to.engine != Engine::Store) &&
           !semaphores_[to.core].numbers.contains({from.queue(), to.queue()});
  }

  /// Passes the news of a command's end through the store engines, to an empty command on `core`.
  int64_t relay(int64_t index, Operation *before, int core) {
    OpBuilder builder(before);
    for (int hop : {steps_[index].command.core, core}) {
      Command nop{hop, Engine::Store};
      atom::CommandOp op = atom::createCommand(builder, before->getLoc(), nop, {});
      waitFor(index, nop);
      index = append(op, std::move(nop));
    }
    return index;
  }

  void waitFor(int64_t index, Command &command) {
    Step &earlier = steps_[index];
    if (knows(command, index))
      return;
    Semaphores &own = semaphores_[command.core];
    own.direct += needsDirectSemaphore(earlier.command, command) ? 1 : 0;
    int semaphore =
        own.numbers.try_emplace({earlier.command.queue(), command.queue()}, own.numbers.size())
            .first->second;
    earlier.command.signals.push_back({command.core, semaphore});
    command.waits.push_back(semaphore);
    for (auto [known, learnt] : llvm::zip(clocks_[command.queue()], earlier.clock))
      known = std::max(known, learnt);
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

  int cores_;
  size_t engines_;
  std::deque<Step> steps_;
  AccessLog log_;
  std::vector<Clock> clocks_;
  std::vector<Semaphores> semaphores_;
};

struct Synchronize : impl::SynchronizeBase<Synchronize> {
  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] { addSemaphores(getOperation()); })))
      signalPassFailure();
  }
};

} // namespace

void addSemaphores(func::FuncOp function) {
  for (auto alloc : function.getOps<atom::AllocOp>())
    if (!alloc.getAddress() && !alloc->use_empty())
      throw Error("a buffer has no address", "", "run atom-allocate first");
  int cores = 1;
  for (Operation &op : function.getOps())
    if (auto core = dyn_cast_or_null<IntegerAttr>(op.getInherentAttr("core").value_or(nullptr)))
      cores = std::max(cores, static_cast<int>(core.getInt()) + 1);
  Synchronizer(cores).run(function);
}

} // namespace dx
