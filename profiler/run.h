#pragma once

#include "simulator/timing.h"

#include <optional>

namespace dx {

/// What a layer can be short of.
enum class Resource : uint8_t { Matrix, Vector, Dram, Copy, Registers };
constexpr size_t kResources = 5;
std::string_view nameOf(Resource resource);

/// What a transfer to or from DRAM carries.
enum class Cargo : uint8_t {
  None,
  Weights,
  /// A tensor that the NPU stores, and later loads again.
  Spill,
  /// What the host writes or reads.
  Port,
};

/// What happened to one command.
struct Event {
  /// Its index in Run::layers.
  size_t layer = 0;
  Resource resource = Resource::Copy;
  Cargo cargo = Cargo::None;
  /// Its engine worked on it between these cycles. A transfer's latency comes before.
  int64_t begin = 0;
  int64_t end = 0;
  /// In whole bursts.
  int64_t dramBytes = 0;
  /// The command before it on its engine.
  std::optional<size_t> previous;
  /// For each of its waits, the command whose signal it took.
  llvm::SmallVector<size_t, 2> signallers;
};

/// One run of a program, timed without its values.
struct Run {
  /// Commands whose first ONNX node is the same.
  struct Layer {
    std::string name;
    std::vector<std::string> nodes;
    /// For one frame.
    int64_t macs = 0;
  };

  /// `program` must outlive it. Throws if the program cannot run.
  explicit Run(const proto::Program &program);

  const Target &target() const { return program.target(); }
  const Command &command(size_t index) const { return instructions[index].command; }
  /// When a signal of one command reaches the core of another.
  int64_t arrival(size_t signaller, int core) const;

  const proto::Program &program;
  std::vector<Instruction> instructions;
  Timing timing;
  /// In the order in which they start to compute.
  std::vector<Layer> layers;
  /// For each instruction.
  std::vector<Event> events;
};

} // namespace dx
