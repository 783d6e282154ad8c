// One hardware command: what the compiler encodes into registers, and the simulator decodes.
#pragma once

#include "support/access_log.h"
#include "support/arithmetic.h"
#include "support/dtype.h"
#include "support/window.h"
#include "targets/target.h"

namespace dx {

enum class Engine : uint8_t { Load, Store, Matrix, Vector };
constexpr int kEngines = 4;

enum class Opcode : uint8_t {
  Nop,
  Copy,
  Dense,
  Depthwise,
  Elementwise,
  Pool,
  Reduce,
  Transpose,
  Select,
  Resize,
  Filter,
  Gather
};
constexpr int kOpcodes = 12;

/// What an operand is to its command. Those from ZeroPoints on are dense lists.
enum class Slot : uint8_t {
  Input,
  /// Weights, a second operand, or a gather's indices.
  Other,
  Partial,
  /// For a select, which has no output stage, the condition.
  Addend,
  Output,
  ZeroPoints,
  Scale,
  AddendScale,
  Table,
  OutputScale,
};
constexpr int kSlots = 10;

constexpr bool isList(Slot slot) { return slot >= Slot::ZeroPoints; }
constexpr bool isDma(Engine engine) { return engine == Engine::Load || engine == Engine::Store; }

std::string_view nameOf(Engine engine);
std::string_view nameOf(Opcode opcode);
std::string_view nameOf(Slot slot);
std::string_view nameOf(Combine combine);

/// A view of memory.
struct Operand {
  static constexpr size_t kRank = 4;

  Slot slot = Slot::Input;
  DType type = DType::U8;
  /// A bit for each core whose SRAM holds it. With none, it is in DRAM.
  uint32_t cores = 0;
  int64_t address = 0;
  /// In elements. Views have kRank axes; lists have the shape that `list` gives them.
  Layout layout;

  /// A list of `count` entries, with the type and shape that its slot has.
  static Operand list(Slot slot, int64_t count);

  int64_t bytes() const { return layout.size() * bytesOf(type); }
  /// The distinct bytes, relative to `address`.
  Runs byteRuns() const;
  bool operator==(const Operand &) const = default;
};

struct Signal {
  int core = 0;
  int semaphore = 0;

  bool operator==(const Signal &) const = default;
};

struct Command {
  int core = 0;
  Engine engine = Engine::Load;
  Opcode opcode = Opcode::Nop;
  Combine combine = Combine::Add;
  /// Write accumulators as they are, as partial sums, with no output stage.
  bool raw = false;
  /// In the order of their slots.
  llvm::SmallVector<Operand, 2> operands;

  Window window;
  int64_t inputZero = 0;
  int64_t otherZero = 0;
  StageSettings stage;

  /// Semaphores of this core.
  llvm::SmallVector<int, kMaxWaits> waits;
  llvm::SmallVector<Signal, kMaxSignals> signals;

  /// Whether the engine reads this slot's registers for this opcode.
  bool hasSlot(Slot slot) const;
  const Operand *find(Slot slot) const;
  const Operand &at(Slot slot) const { return *find(slot); }
  void add(Operand operand);

  /// Which of a chip's engines runs it: the queues are numbered core by core.
  int queue() const { return core * kEngines + static_cast<int>(engine); }
  /// How many groups a product's channels form.
  int64_t groups() const;
  /// The disassembly, on one line.
  std::string str() const;
  bool operator==(const Command &) const = default;
};

/// Access::memory is a core's number for its SRAM, or this.
constexpr int kDram = kMaxCores;

/// An access for each memory that the operand lies in.
llvm::SmallVector<Access, 1> accessesOf(const Operand &operand);

/// Why the hardware cannot run the command, wherever its operands lie. Nothing if it can.
std::optional<std::string> findFault(const Command &command);

} // namespace dx
