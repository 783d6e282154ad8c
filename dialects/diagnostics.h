// Locations carry ONNX node names, so that errors and programs speak in the user's terms.
#pragma once

#include "support/error.h"

#include "mlir/IR/Operation.h"

namespace dx {

mlir::Location nodeLocation(mlir::MLIRContext *context, llvm::StringRef name, llvm::StringRef type);

/// The names of the nodes behind a location, in the order in which they were fused.
std::vector<std::string> nodeNames(mlir::Location location);

/// A line of a kernel's Python.
mlir::Location sourceLocation(mlir::MLIRContext *context, llvm::StringRef file, int line);
/// Such as "gemm.py:12". Empty if the location holds no such line.
std::string sourceOf(mlir::Location location);

/// Such as "node 'conv1' (Conv)". Empty if the location names none.
std::string describeNode(mlir::Location location);
/// Its node or its line of Python, or with neither its own name.
std::string describeOp(mlir::Operation *op);

/// Runs `body`, and says any Error from it of the node behind `op`.
template <class Body>
decltype(auto) atNode(mlir::Operation *op, Body &&body) {
  try {
    return body();
  } catch (const Error &error) {
    throw error.about(describeOp(op));
  }
}

/// Runs the body of a pass. MLIR is built without exceptions, so they become diagnostics here.
mlir::LogicalResult reportingErrors(mlir::Operation *op, llvm::function_ref<void()> body);

/// The op as `Interface`. Throws if it is not one, naming the `stage` that needs it.
template <class Interface>
Interface requireInterface(mlir::Operation *op, const char *stage) {
  if (auto result = llvm::dyn_cast<Interface>(op))
    return result;
  throw Error(std::format("{} cannot take {}", stage, op->getName().getStringRef().str()), "",
              "run the earlier passes first");
}

} // namespace dx
