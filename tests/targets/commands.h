// Commands and programs, written by hand.
#pragma once

#include "targets/encoding.h"
#include "tests/support/helpers.h"

namespace dx {

/// A view of core 0's SRAM, with axes of size 1 in front. It is dense unless strides are given.
inline Operand sram(int64_t address, DimsRef shape, DType type = DType::U8, DimsRef strides = {}) {
  Dims sizes = withRank(shape, Operand::kRank);
  Dims steps =
      strides.empty() ? Layout::rowMajor(sizes).strides() : withRank(strides, sizes.size());
  // As decoding gives them.
  for (auto [size, step] : llvm::zip(sizes, steps))
    step = size == 1 ? 0 : step;
  return {.type = type, .cores = 1, .address = address, .layout = {sizes, steps}};
}

inline Operand inCores(uint32_t cores, Operand operand) {
  operand.cores = cores;
  return operand;
}

inline Operand dram(int64_t address, DimsRef shape, DType type = DType::U8, DimsRef strides = {}) {
  return inCores(0, sram(address, shape, type, strides));
}

inline Operand list(Slot slot, int64_t address, int64_t count) {
  Operand operand = inCores(1, Operand::list(slot, count));
  operand.address = address;
  return operand;
}

/// A command with setters that can be chained.
struct Build : Command {
  explicit Build(Engine on) { engine = on; }
  Build(Engine on, Opcode does, Operand input, Operand output) : Build(on) {
    opcode = does;
    with(Slot::Input, std::move(input)).with(Slot::Output, std::move(output));
  }

  Build &with(Slot slot, Operand operand) {
    operand.slot = slot;
    add(std::move(operand));
    return *this;
  }
  Build &withList(Slot slot, int64_t address, int64_t count) {
    return with(slot, list(slot, address, count));
  }
  template <class T>
  Build &set(T Command::*field, std::type_identity_t<T> value) {
    this->*field = value;
    return *this;
  }
  /// Moves the command, and its operands in core 0, to another core.
  Build &onCore(int number) {
    core = number;
    for (Operand &operand : operands)
      operand.cores = operand.cores == 1 ? 1U << number : operand.cores;
    return *this;
  }
  Build &wait(int semaphore) {
    waits.push_back(semaphore);
    return *this;
  }
  Build &signal(int semaphore, int ofCore = 0) {
    signals.push_back({ofCore, semaphore});
    return *this;
  }
};

inline Build nop(Engine engine) { return Build(engine); }
inline Build dmaLoad(const Operand &from, const Operand &to) {
  return {Engine::Load, Opcode::Copy, from, to};
}
inline Build dmaStore(const Operand &from, const Operand &to) {
  return {Engine::Store, Opcode::Copy, from, to};
}
inline Build vectorOp(Opcode opcode, const Operand &from, const Operand &to) {
  return {Engine::Vector, opcode, from, to};
}
inline Build matrixOp(Opcode opcode, const Operand &input, const Operand &weights,
                      const Operand &output) {
  return Build(Engine::Matrix, opcode, input, output)
      .with(Slot::Other, weights)
      .set(&Command::window, {.kernel = {weights.layout.size(1), weights.layout.size(2)}});
}

inline Build selectOp(const Operand &condition, const Operand &onTrue, const Operand &onFalse,
                      const Operand &output) {
  return vectorOp(Opcode::Select, onTrue, output)
      .with(Slot::Other, onFalse)
      .with(Slot::Addend, condition);
}
inline Build resizeOp(const Operand &input, const Operand &rows, const Operand &output) {
  return vectorOp(Opcode::Resize, input, output).with(Slot::Other, rows);
}
inline Build filterOp(const Operand &input, int64_t threshold, const Operand &output) {
  return vectorOp(Opcode::Filter, input, output).set(&Command::stage, {.low = threshold});
}
inline Build dmaGather(const Operand &table, const Operand &indices, const Operand &to) {
  return Build(Engine::Load, Opcode::Gather, table, to).with(Slot::Other, indices);
}

inline proto::Program encode(const std::string &target, const std::vector<Command> &commands) {
  proto::Program program;
  *program.mutable_target() = loadTarget(target);
  Encoder encoder(program);
  for (const Command &command : commands)
    encoder.append({command});
  return program;
}

inline int64_t randomAddress(Random &random) { return 4 * random.between(0, 5000); }

/// Dense, or a slice of the channels.
inline Operand randomOperand(Random &random, DType type, DimsRef shape) {
  Dims whole(shape);
  whole.back() += random.pick({0, 0, 3});
  return sram(randomAddress(random), shape, type, Layout::rowMajor(whole).strides());
}

/// Any command that has an output stage. `from` and `to` have one shape and type.
inline Build randomComputation(Random &random, const Operand &from, const Operand &to) {
  Dims shape = to.layout.shape();
  DType type = to.type;
  Opcode opcode = random.pick({Opcode::Copy, Opcode::Dense, Opcode::Depthwise, Opcode::Elementwise,
                               Opcode::Pool, Opcode::Reduce, Opcode::Resize});
  Build command = vectorOp(opcode, from, to);
  if (opcode == Opcode::Dense || opcode == Opcode::Depthwise) {
    command = matrixOp(
        opcode, from,
        randomOperand(random, type, {shape[3], 3, 2, opcode == Opcode::Dense ? shape[3] : 1}), to);
    if (random.oneIn(2))
      command.with(Slot::Partial, sram(randomAddress(random), shape, DType::I32));
  }
  if (opcode == Opcode::Resize) {
    Operand rows = sram(randomAddress(random), {shape[1], random.between(2, 5)}, DType::I32);
    command =
        resizeOp(randomOperand(random, type, replaced(shape, 1, random.between(1, 9))), rows, to);
  }
  if (opcode == Opcode::Elementwise)
    command.with(Slot::Other, randomOperand(random, type, shape));
  else if (command.engine == Engine::Matrix || opcode == Opcode::Pool)
    for (Window::Pair *pair :
         {&command.window.stride, &command.window.dilation, &command.window.padBefore})
      *pair = {random.between(1, 3), random.between(1, 3)};
  command.combine = random.pick({Combine::Add, Combine::Min, Combine::Max});
  if (opcode == Opcode::Elementwise && random.oneIn(2))
    command.combine = random.pick({Combine::Sub, Combine::Mul, Combine::Greater, Combine::Equal});
  if (opcode == Opcode::Reduce && random.oneIn(2))
    command.combine = Combine::ArgMax;
  command.inputZero = random.between(lowestOf(type), highestOf(type));
  command.otherZero = random.between(lowestOf(type), highestOf(type));
  if (random.oneIn(2)) {
    command.withList(Slot::Scale, randomAddress(random), shape[3])
        .withList(Slot::Table, randomAddress(random), kTableKnots);
    command.stage = {random.between(0, 15), random.between(-999, 0), random.between(0, 999),
                     random.oneIn(2), random.between(-128, 127)};
  }
  if (random.oneIn(2))
    command.with(Slot::Addend, randomOperand(random, type, shape))
        .withList(Slot::AddendScale, randomAddress(random), 1)
        .withList(Slot::OutputScale, randomAddress(random), 1);
  return command;
}

/// A valid command of any engine and opcode, without semaphores. Its operands may overlap.
inline Build randomCommand(Random &random, const Target &target) {
  Dims shape = {1, random.between(1, 4), random.between(1, 6), random.between(1, 70)};
  DType type = random.pick({DType::U8, DType::I8, DType::I16});
  auto core = static_cast<int>(random.between(0, target.cores() - 1));
  Operand from = randomOperand(random, type, shape);
  Operand to = randomOperand(random, type, shape);
  switch (random.between(0, 11)) {
  case 0:
    return nop(static_cast<Engine>(random.between(0, kEngines - 1))).onCore(core);
  case 1:
    to.cores = random.between(1, (1 << target.cores()) - 1);
    return dmaLoad(inCores(0, from), to).onCore(core);
  case 2:
    return dmaStore(from, inCores(0, to)).onCore(core);
  case 3:
    to.cores = 1U << random.between(0, target.cores() - 1);
    return Build(random.pick({Engine::Load, Engine::Store}), Opcode::Copy, from, to).onCore(core);
  case 4: {
    Operand table =
        inCores(0, randomOperand(random, type, replaced(shape, 2, random.between(1, 900))));
    return dmaGather(table, sram(randomAddress(random), {shape[2]}, DType::I32), to).onCore(core);
  }
  case 5:
    return selectOp(sram(randomAddress(random), shape), from, randomOperand(random, type, shape),
                    to)
        .onCore(core);
  case 6:
    from.type = DType::I32;
    to = sram(randomAddress(random), replaced(shape, 2, shape[2] + 1), DType::I32);
    return filterOp(from, random.between(-99999, 99999), to).onCore(core);
  default:
    return randomComputation(random, from, to).onCore(core);
  }
}

/// Each wait has an earlier signal. But some programs use few semaphores, so engines compete for
/// them, and may deadlock.
inline std::vector<Command> randomCommands(Random &random, const Target &target) {
  std::vector<Command> commands;
  std::vector<Signal> unclaimed;
  int64_t semaphores = random.pick({3, 64, 64});
  int64_t signals = 0;
  while (commands.size() < 70) {
    Build command = randomCommand(random, target);
    // Repeats take few writes, so they fill queues.
    if (random.oneIn(25))
      commands.insert(commands.end(), 20, command);
    std::erase_if(unclaimed, [&](Signal signal) {
      bool takes = signal.core == command.core && command.waits.size() < 4 && random.oneIn(2);
      if (takes)
        command.wait(signal.semaphore);
      return takes;
    });
    for (int n = random.pick({0, 0, 1, 1, 4}); n > 0; --n) {
      command.signal(signals++ % semaphores, random.between(0, target.cores() - 1));
      unclaimed.push_back(command.signals.back());
    }
    commands.push_back(command);
  }
  return commands;
}

} // namespace dx
