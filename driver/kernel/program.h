#pragma once

#include "dialects/atom/ops.h"
#include "driver/cache.h"
#include "targets/program.pb.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dx {

/// The program that runs a finished kernel alone. It adds the semaphores to `kernel`.
proto::Program programOfKernel(mlir::func::FuncOp kernel, const Target &target);

/// Likewise as a file's bytes, from the cache if they are there.
std::string compileKernel(mlir::func::FuncOp kernel, const Target &target, const Cache &cache);

} // namespace dx
