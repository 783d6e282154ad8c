#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/MLIRContext.h"

namespace dx {

/// The dialects, with all that their ops can do.
mlir::DialectRegistry makeRegistry();

/// Makes every stage available by name, as in dx-opt.
void registerPasses();

/// A context that keeps MLIR's errors, to throw them once MLIR is off the stack.
class Context : public mlir::MLIRContext {
public:
  Context();

  /// Throws the first error since the last call, if `result` is a failure.
  void check(mlir::LogicalResult result);

  /// Those since the last call.
  std::vector<std::string> takeWarnings() { return std::exchange(warnings_, {}); }

private:
  std::vector<std::string> warnings_;
  std::string error_;
};

} // namespace dx
