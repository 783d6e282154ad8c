#pragma once

#include "dialects/npu/ops.h"

namespace dx {
llvm::hash_code hash_value(const Layout &layout); // NOLINT: named by LLVM
} // namespace dx

#include "dialects/atom/dialect.h.inc"
#include "dialects/atom/interfaces.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/atom/types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/atom/attributes.h.inc"
#define GET_OP_CLASSES
#include "dialects/atom/ops.h.inc"

namespace dx::atom {

/// On a function that runs several frames: how many. Each of its buffers in DRAM has an equal part
/// for each frame, and the views of its ports are those of the first.
constexpr llvm::StringLiteral kFrames = "atom.frames";
/// On the first command of a layer: the model's own multiply-accumulates in it, for one frame.
constexpr llvm::StringLiteral kMacs = "atom.macs";

/// For each slot, a view or nothing.
using Views = std::array<mlir::Value, kSlots>;

/// The op for a command that has no semaphores yet. `views` stand for its operands.
CommandOp createCommand(mlir::OpBuilder &builder, mlir::Location location, const Command &command,
                        const Views &views);

int64_t bytesOf(ConstantOp op);

} // namespace dx::atom
