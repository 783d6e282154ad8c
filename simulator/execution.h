#pragma once

#include "simulator/timing.h"

#include <functional>

namespace dx {

/// The SRAM and DRAM of one run. Each thread needs its own, and can use it for many runs.
class Memory {
public:
  explicit Memory(const proto::Program &program);

  /// `operand` lies in one memory.
  std::byte *address(const Operand &operand) const;
  Tensor view(const Operand &operand) const {
    return {operand.type, operand.layout, address(operand)};
  }

private:
  std::string_view constants_;
  int64_t sramBytes_;
  Tensor sram_;
  Tensor dram_;
};

/// One command's work on memory.
using Step = std::function<void(const Memory &)>;

/// The work of each phase of a run, for instructions that passed the checks.
/// What depends only on constants is done now: weights are followed through SRAM to the commands
/// that use them and packed for this CPU, and loads that served only that are left out.
std::vector<std::vector<Step>> planExecution(const proto::Program &program,
                                             llvm::ArrayRef<Instruction> instructions,
                                             llvm::ArrayRef<Phase> phases);

} // namespace dx
