#pragma once

#include "dialects/atom/ops.h"
#include "targets/program.pb.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dx {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/passes.h.inc"

/// Teaches the ops of `npu` to lower themselves.
void registerLowering(mlir::DialectRegistry &registry);

/// What the passes atom-allocate and atom-synchronize do. They throw their errors.
void allocateBuffers(mlir::func::FuncOp function, const Target &target);
void addSemaphores(mlir::func::FuncOp function);

/// The constants, ports and register writes of an allocated and synchronized function.
proto::Program encodeProgram(mlir::func::FuncOp function, const Target &target);

} // namespace dx
