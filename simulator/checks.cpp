#include "simulator/checks.h"

#include "simulator/byte_set.h"
#include "simulator/timing.h"
#include "support/error.h"

#include <bit>

namespace dx {
namespace {

constexpr int64_t kMostFrames = 256;

std::string describePlace(const Access &access) {
  return std::format("bytes {:#x} to {:#x} of {}", access.address, access.end() - 1,
                     access.memory == kDram ? "DRAM"
                                            : std::format("core {}'s SRAM", access.memory));
}

std::optional<std::string> rangeFault(const proto::Program &program, const Operand &operand) {
  const Target &target = program.target();
  if (std::bit_width(operand.cores) > target.cores())
    return "lies in a core that does not exist";
  int64_t constants = std::ssize(program.constants());
  for (const Access &access : accessesOf(operand)) {
    int64_t size = access.memory == kDram ? program.dram_bytes() : target.sram_bytes();
    if (access.address < 0 || access.address >= size || access.end() > size)
      return std::format("covers {}, which ends at {:#x}", describePlace(access), size - 1);
    if (access.memory == kDram && access.address < constants &&
        (access.writes || access.end() > constants))
      return std::format("covers {}, where the constants end at {:#x}", describePlace(access),
                         constants - 1);
  }
  return std::nullopt;
}

/// Tracks what each engine knows to be finished: for each engine, its last such instruction.
class Knowledge {
public:
  using Clock = llvm::SmallVector<int64_t, 12>;

  Knowledge(const proto::Program &program, llvm::ArrayRef<Instruction> instructions)
      : engines_(program.target().cores() * kEngines), current_(engines_, Clock(engines_, -1)),
        clocks_(instructions.size()), semaphores_(program.target().cores() * kSemaphores) {
    for (auto [index, instruction] : llvm::enumerate(instructions))
      for (Signal signal : instruction.command.signals) {
        Semaphore &target = semaphore(signal.core, signal.semaphore);
        target.signallers[instruction.command.queue()].push_back(index);
        ++target.signals;
      }
  }

  size_t engines() const { return engines_; }

  /// What is certain to have finished when this instruction, its engine's next, starts.
  const Clock &start(const Command &command, size_t index) {
    Clock &clock = current_[command.queue()];
    for (int number : command.waits) {
      Semaphore &waited = semaphore(command.core, number);
      size_t passed = ++waited.passes[command.queue()];
      // The waits prove only those of an engine's signals that the other engines cannot have sent.
      for (const auto &[engine, signallers] : waited.signallers)
        if (size_t others = waited.signals - signallers.size(); passed > others)
          for (auto [known, learnt] : llvm::zip(clock, clocks_[signallers[passed - others - 1]]))
            known = std::max(known, learnt);
    }
    clock[command.queue()] = static_cast<int64_t>(index);
    if (!command.signals.empty())
      clocks_[index] = clock;
    return clock;
  }

private:
  struct Semaphore {
    /// By engine: the instructions that signal, and how many waits have passed.
    llvm::SmallDenseMap<int, std::vector<size_t>> signallers;
    llvm::SmallDenseMap<int, size_t> passes;
    size_t signals = 0;
  };
  Semaphore &semaphore(int core, int number) { return semaphores_[core * kSemaphores + number]; }

  size_t engines_;
  std::vector<Clock> current_;
  std::vector<Clock> clocks_;
  std::vector<Semaphore> semaphores_;
};

} // namespace

bool clobbers(const Command &command, const Operand &source) {
  const Operand &output = command.at(Slot::Output);
  bool elementwise = source.slot == Slot::Partial || source.slot == Slot::Addend ||
                     command.opcode == Opcode::Copy || command.opcode == Opcode::Elementwise;
  if (elementwise && !isList(source.slot) && source.address == output.address &&
      bytesOf(source.type) == bytesOf(output.type) &&
      reshaped(source.layout, output.layout.shape()) ==
          reshaped(output.layout, output.layout.shape()))
    return false;
  if (source.cores != output.cores && (source.cores & output.cores) == 0)
    return false;
  return llvm::any_of(accessesOf(output), [&](const Access &written) {
    return overlap(written, accessesOf(source)[0]);
  });
}

/// Such as "'x'", or "'x' (frame 2)" in a program of several.
static std::string describeFrame(const proto::Program &program, const proto::Port &port,
                                 int64_t frame) {
  return framesOf(program) == 1 ? std::format("'{}'", port.name())
                                : std::format("'{}' (frame {})", port.name(), frame);
}

static void checkFrames(const proto::Program &program, const proto::Port &port) {
  int64_t bytes = product(portShape(port)) * bytesOf(storageOf(port));
  if (framesOf(program) > 1 &&
      (port.frame_stride() < bytes || port.frame_stride() > program.dram_bytes()))
    throw Error(std::format("the program's description of '{}' is damaged", port.name()),
                std::format("its frames have {} bytes each and lie {} apart, in {} bytes of DRAM",
                            bytes, port.frame_stride(), program.dram_bytes()));
  for (int64_t frame = 0; frame < framesOf(program); ++frame) {
    Operand operand = operandOf(port, frame);
    operand.slot = Slot::Output;
    if (std::optional<std::string> fault = rangeFault(program, operand))
      throw Error("access out of range by " + describeFrame(program, port, frame), "it " + *fault);
    if (operand.address % bytesOf(operand.type) != 0)
      throw Error(describeFrame(program, port, frame) + " is not aligned to its elements");
  }
}

static void checkPortRanges(const proto::Program &program) {
  if (program.dram_bytes() > program.target().dram_bytes() ||
      std::cmp_less(program.dram_bytes(), program.constants().size()))
    throw Error(std::format("access out of range: the program asks for {} bytes of DRAM",
                            program.dram_bytes()));
  if (program.frames() < 0 || program.frames() > kMostFrames)
    throw Error(
        "the program is damaged",
        std::format("it has {} frames, and a run has from 1 to {}", program.frames(), kMostFrames));
  for (const Phase &phase : phasesOf(program, {}, {}))
    for (const proto::Port &port : llvm::concat<const proto::Port>(phase.written, phase.read)) {
      checkPort(port);
      if (!port.on_host())
        checkFrames(program, port);
    }
}

void checkRanges(const proto::Program &program, llvm::ArrayRef<Instruction> instructions) {
  checkPortRanges(program);
  for (const Instruction &instruction : instructions) {
    const Command &command = instruction.command;
    for (Signal signal : command.signals)
      if (signal.core < 0 || signal.core >= program.target().cores())
        throw Error(describe(program, instruction) + " signals a core that does not exist");
    for (const Operand &operand : command.operands)
      if (std::optional<std::string> fault = rangeFault(program, operand))
        throw Error("access out of range by " + describe(program, instruction),
                    std::format("its {} {}", nameOf(operand.slot), *fault));
  }
}

void checkRaces(const proto::Program &program, llvm::ArrayRef<Instruction> instructions,
                llvm::ArrayRef<size_t> order) {
  Knowledge knowledge(program, instructions);
  AccessLog log(knowledge.engines());
  int phase = 0;
  for (size_t index : order) {
    const Instruction &instruction = instructions[index];
    // A host graph waits for every command before it.
    if (std::exchange(phase, instruction.phase) != instruction.phase)
      log = AccessLog(knowledge.engines());
    const Command &command = instruction.command;
    const Knowledge::Clock &finished = knowledge.start(command, index);
    for (const Operand &operand : command.operands) {
      if (operand.slot != Slot::Output && clobbers(command, operand))
        throw Error("race within " + describe(program, instruction),
                    std::format("its output overlaps its {}", nameOf(operand.slot)));
      for (const Access &access : accessesOf(operand)) {
        if (access.memory == kDram && std::cmp_less(access.address, program.constants().size()))
          continue;
        Knowledge::Clock needed = finished;
        log.raiseToConflicts(access, needed);
        if (auto *other = std::ranges::mismatch(needed, finished).in1; other != needed.end())
          throw Error(std::format("race between {} and {}", describe(program, instructions[*other]),
                                  describe(program, instruction)),
                      std::format("no semaphore orders them, and the second's {}, in {}, shares "
                                  "bytes that one of them writes",
                                  nameOf(operand.slot), describePlace(access)));
        log.record(access, command.queue(), static_cast<int64_t>(index));
      }
    }
  }
}

void checkInitialised(const proto::Program &program, llvm::ArrayRef<Instruction> instructions,
                      llvm::ArrayRef<size_t> order) {
  ByteSet written(program);
  for (const Phase &phase : phasesOf(program, instructions, order)) {
    written.insert(phase.written);
    for (size_t index : phase.order) {
      const Command &command = instructions[index].command;
      for (const Operand &operand : command.operands)
        if (operand.slot != Slot::Output && !written.containsAll(operand))
          throw Error("read of unwritten memory by " + describe(program, instructions[index]),
                      std::format("its {} lies in {}", nameOf(operand.slot),
                                  describePlace(accessesOf(operand)[0])));
      if (const Operand *output = command.find(Slot::Output))
        written.insert(*output);
    }
    for (const proto::Port &output : inDram(phase.read))
      for (int64_t frame = 0; frame < framesOf(program); ++frame)
        if (!written.containsAll(operandOf(output, frame)))
          throw Error("read of unwritten memory by the host, in output " +
                      describeFrame(program, output, frame));
  }
}

} // namespace dx
