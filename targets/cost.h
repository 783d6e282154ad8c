// The costs in docs/npu.md. The scheduler and the simulator both use these functions.
#pragma once

#include "targets/command.h"

namespace dx {

constexpr int64_t kDmaBytesPerCycle = 64;
constexpr int64_t kBytesPerWrite = 8;
constexpr int64_t kLocalSignalCycles = 1;
constexpr int64_t kRemoteSignalCycles = 8;

/// Whether the command reads or writes DRAM. Its time then depends on the other clients.
bool usesDram(const Command &command);

/// The bytes, in whole bursts, that such a command pays for.
int64_t dramBytes(const Target &target, const Command &command);

/// The cycles of a command that does not use DRAM.
int64_t cycles(const Target &target, const Command &command);

} // namespace dx
