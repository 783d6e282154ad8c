#include "simulator/execution.h"

#include "kernels/integer.h"
#include "kernels/picking.h"
#include "simulator/byte_set.h"
#include "support/error.h"
#include "support/files.h"

#include <bit>
#include <map>

namespace dx {

Memory::Memory(const proto::Program &program)
    : constants_(program.constants()), sramBytes_(roundUp(program.target().sram_bytes(), 64)),
      sram_(DType::U8, {program.target().cores() * sramBytes_}),
      dram_(DType::U8, {program.dram_bytes() - std::ssize(constants_) / 64 * 64}) {}

std::byte *Memory::address(const Operand &operand) const {
  if (operand.cores != 0)
    return sram_.data() + std::countr_zero(operand.cores) * sramBytes_ + operand.address;
  if (operand.address >= std::ssize(constants_))
    return dram_.data() + (operand.address - std::ssize(constants_) / 64 * 64);
  // Checks have shown that nothing writes here.
  return reinterpret_cast<std::byte *>(const_cast<char *>(constants_.data())) + operand.address;
}

namespace {

using kernels::Filter;
using kernels::OutputStage;

Tensor optionalView(const Memory &memory, const Command &command, Slot slot) {
  const Operand *operand = command.find(slot);
  return operand ? memory.view(*operand) : Tensor();
}

Step copyStep(const Command &command) {
  Operand from = command.at(Slot::Input);
  Operand to = command.at(Slot::Output);
  coalesceTogether({&from.layout, &to.layout});
  llvm::SmallVector<Operand, 1> destinations;
  for (const Access &access : accessesOf(to))
    destinations.emplace_back(to).cores = access.memory == kDram ? 0 : 1U << access.memory;
  return [from, destinations](const Memory &memory) {
    for (const Operand &destination : destinations)
      copyElements(memory.address(from), from.layout, memory.address(destination),
                   destination.layout, bytesOf(from.type));
  };
}

/// For the commands that only pick or move values. Empty for the others.
Step movingStep(const Command &command) {
  if (command.opcode == Opcode::Select)
    return [&command](const Memory &memory) {
      auto view = [&](Slot slot) { return optionalView(memory, command, slot); };
      kernels::select(view(Slot::Addend), view(Slot::Input), view(Slot::Other), view(Slot::Output));
    };
  if (command.opcode == Opcode::Gather)
    return [&command](const Memory &memory) {
      auto view = [&](Slot slot) { return optionalView(memory, command, slot); };
      kernels::gather(view(Slot::Input), view(Slot::Other), view(Slot::Output));
    };
  if (command.opcode == Opcode::Filter)
    return [&command](const Memory &memory) {
      kernels::keepRows(memory.view(command.at(Slot::Input)), command.stage.low,
                        memory.view(command.at(Slot::Output)));
    };
  return isDma(command.engine) || command.opcode == Opcode::Transpose ? copyStep(command) : Step();
}

std::vector<int32_t> zeroPoints(const Memory &memory, const Command &command) {
  Tensor list = optionalView(memory, command, Slot::ZeroPoints);
  if (!list)
    return {static_cast<int32_t>(command.inputZero)};
  return list.cast(command.at(Slot::Input).type).toVector<int32_t>();
}

Filter makeFilter(const Memory &memory, const Command &command) {
  return {memory.view(command.at(Slot::Other)), static_cast<int32_t>(command.otherZero),
          command.groups(), command.window,
          Filter::Input{command.at(Slot::Input).type, zeroPoints(memory, command)}};
}

OutputStage makeStage(const Memory &memory, const Command &command) {
  auto list = [&](Slot slot) { return optionalView(memory, command, slot); };
  return {command.stage,
          {list(Slot::Scale), list(Slot::AddendScale), list(Slot::Table), list(Slot::OutputScale)},
          command.at(Slot::Output).layout.size(3)};
}

constexpr std::array kFilterSlots = {Slot::Other, Slot::ZeroPoints};
constexpr std::array kStageSlots = {Slot::Scale, Slot::AddendScale, Slot::Table, Slot::OutputScale};

/// A command of the matrix or the vector engine. What is not prepared is made in each run.
struct Computation {
  const Command &command;
  std::shared_ptr<const Filter> filter;
  std::shared_ptr<const OutputStage> stage;

  void operator()(const Memory &memory) const {
    auto view = [&](Slot slot) { return optionalView(memory, command, slot); };
    std::optional<OutputStage> fresh;
    kernels::Destination to{stage ? *stage : fresh.emplace(makeStage(memory, command)),
                            view(Slot::Output), view(Slot::Addend)};
    Tensor input = view(Slot::Input);
    if (filter)
      kernels::convolve(input, *filter, command.window, view(Slot::Partial), to);
    else if (command.engine == Engine::Matrix)
      kernels::convolve(input, makeFilter(memory, command), command.window, view(Slot::Partial),
                        to);
    else if (command.opcode == Opcode::Pool)
      kernels::pool(command.combine, input, command.window, zeroPoints(memory, command), to);
    else if (command.opcode == Opcode::Reduce)
      kernels::reduce(command.combine, input, to);
    else if (command.opcode == Opcode::Resize)
      kernels::resize(input, view(Slot::Other), to);
    else if (command.opcode == Opcode::Elementwise)
      kernels::elementwise(command.combine, input, static_cast<int32_t>(command.inputZero),
                           view(Slot::Other), static_cast<int32_t>(command.otherZero), to);
    else
      kernels::copy(input, to);
  }
};

/// Runs the program's constant part, to prepare each computation from the bytes that it will see.
class Planner {
public:
  struct Planned {
    Step step;
    const Operand *output;
    /// What each run reads.
    llvm::SmallVector<const Operand *, 2> reads;
  };

  explicit Planner(const proto::Program &program) : memory_(program), varying_(program) {}

  void hostWrites(const Ports &ports) { varying_.insert(ports); }

  Planned plan(const Command &command) {
    Planned planned{movingStep(command), &command.at(Slot::Output)};
    for (const Operand &operand : command.operands)
      if (operand.slot != Slot::Output)
        planned.reads.push_back(&operand);
    bool moves = planned.step != nullptr;
    if (!moves)
      planned.step = computationStep(command, planned);
    if (moves &&
        llvm::none_of(planned.reads, [&](auto *read) { return varying_.containsAny(*read); })) {
      planned.step(memory_);
      varying_.erase(*planned.output);
    } else {
      varying_.insert(*planned.output);
    }
    return planned;
  }

private:
  template <class T>
  using Cache = std::map<std::string, std::shared_ptr<const T>>;

  Step computationStep(const Command &command, Planned &planned) {
    Computation computation{command};
    const StageSettings &stage = command.stage;
    computation.stage = prepare(command, kStageSlots, stages_, makeStage, planned,
                                {stage.leftShift, stage.low, stage.high, stage.addAfter,
                                 stage.zeroPoint, planned.output->layout.size(3)});
    if (command.engine == Engine::Matrix)
      computation.filter =
          prepare(command, kFilterSlots, filters_, makeFilter, planned,
                  {command.inputZero, command.otherZero, command.groups(),
                   command.window.dilation[1], static_cast<int64_t>(command.at(Slot::Input).type)});
    return computation;
  }

  /// What `make` gives, if these slots hold constants. Commands with equal constants and
  /// `settings`, such as the tiles of one layer, share it.
  template <class T>
  std::shared_ptr<const T> prepare(const Command &command, llvm::ArrayRef<Slot> slots,
                                   Cache<T> &cache, T (*make)(const Memory &, const Command &),
                                   Planned &planned, DimsRef settings) {
    std::string key(reinterpret_cast<const char *>(settings.data()),
                    std::span(settings).size_bytes());
    for (Slot slot : slots) {
      const Operand *operand = command.find(slot);
      if (operand && varying_.containsAny(*operand))
        return nullptr;
      key += operand
                 ? std::format("/{}{}{}", nameOf(operand->type), shapeText(operand->layout.shape()),
                               contentHash(memory_.view(*operand).dense().bytes()))
                 : "/";
    }
    llvm::erase_if(planned.reads,
                   [&](const Operand *read) { return llvm::is_contained(slots, read->slot); });
    std::shared_ptr<const T> &entry = cache[key];
    if (!entry)
      entry = std::make_shared<T>(make(memory_, command));
    return entry;
  }

  Memory memory_;
  /// The bytes that depend on the inputs.
  ByteSet varying_;
  Cache<Filter> filters_;
  Cache<OutputStage> stages_;
};

} // namespace

std::vector<std::vector<Step>> planExecution(const proto::Program &program,
                                             llvm::ArrayRef<Instruction> instructions,
                                             llvm::ArrayRef<Phase> phases) {
  Planner planner(program);
  std::vector<std::vector<Planner::Planned>> plans(phases.size());
  for (auto [phase, plan] : llvm::zip(phases, plans)) {
    planner.hostWrites(phase.written);
    for (size_t index : phase.order) {
      try {
        if (instructions[index].command.opcode != Opcode::Nop)
          plan.push_back(planner.plan(instructions[index].command));
      } catch (const Error &error) {
        throw error.about(describe(program, instructions[index]));
      }
    }
  }

  // Backwards from what the host reads, keep the steps whose results something reads.
  ByteSet needed(program);
  std::vector<std::vector<Step>> steps(phases.size());
  for (size_t phase = phases.size(); phase-- > 0;) {
    needed.insert(phases[phase].read);
    for (Planner::Planned &planned : llvm::reverse(plans[phase])) {
      if (!needed.containsAny(*planned.output))
        continue;
      needed.erase(*planned.output);
      for (const Operand *read : planned.reads)
        needed.insert(*read);
      steps[phase].push_back(std::move(planned.step));
    }
    std::ranges::reverse(steps[phase]);
  }
  return steps;
}

} // namespace dx
