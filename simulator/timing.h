#pragma once

#include "runtime/ports.h"
#include "targets/encoding.h"

namespace dx {

/// When each command of a program runs, by the rules in docs/npu.md.
struct Timing {
  struct Span {
    /// When it joined its queue, when its waits were over, and when it finished.
    int64_t queued = 0;
    int64_t start = 0;
    int64_t end = 0;

    bool operator==(const Span &) const = default;
  };

  /// For each instruction.
  std::vector<Span> spans;
  /// For each instruction, when its register writes had come from DRAM.
  std::vector<int64_t> fetched;
  /// The instructions in the order in which they finish.
  std::vector<size_t> order;
  int64_t cycles = 0;
  /// In whole bursts, and with the register writes.
  int64_t dramBytes = 0;
  /// Some cycles, each with the bytes that DRAM has moved by then. Between them its rate is even.
  std::vector<std::pair<int64_t, double>> dramMoved;
};

/// A run alternates between the NPU and the host. In each phase the host first writes some ports,
/// the commands run, and the host reads some ports.
struct Phase {
  const Ports &written;
  llvm::ArrayRef<size_t> order;
  const Ports &read;
};

/// One for each host graph, which follows it, and then a last one.
std::vector<Phase> phasesOf(const proto::Program &program, llvm::ArrayRef<Instruction> instructions,
                            llvm::ArrayRef<size_t> order);

/// `instructions` come from decoding `program`. Throws if they deadlock.
Timing timeProgram(const proto::Program &program, llvm::ArrayRef<Instruction> instructions);

} // namespace dx
