// What a program must not do. Each check throws an Error that names the commands at fault.
#pragma once

#include "targets/encoding.h"

namespace dx {

/// Every access lies in a memory that exists, and no constant is written.
void checkRanges(const proto::Program &program, llvm::ArrayRef<Instruction> instructions);

/// Semaphores order every two commands of which one writes what the other uses, whatever the
/// timing. `order` is any order in which the instructions can run.
void checkRaces(const proto::Program &program, llvm::ArrayRef<Instruction> instructions,
                llvm::ArrayRef<size_t> order);

/// Whether a command would overwrite what it has yet to read. Updating a view in place is fine.
bool clobbers(const Command &command, const Operand &source);

/// Nothing is read before it is written, and the outputs are written whole.
void checkInitialised(const proto::Program &program, llvm::ArrayRef<Instruction> instructions,
                      llvm::ArrayRef<size_t> order);

} // namespace dx
