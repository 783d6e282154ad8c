#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dx {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "frontend/passes.h.inc"

} // namespace dx
