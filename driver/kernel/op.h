// npu.kernel evaluates and quantizes here, since that takes the back end and the simulator.
#pragma once

#include "driver/kernel/library.h"
#include "frontend/onnx/importer.h"
#include "targets/target.h"

#include "mlir/IR/DialectRegistry.h"

namespace dx {

void registerKernelOp(mlir::DialectRegistry &registry);

/// What the importer needs of the kernels, which must outlive the result.
KernelSignatures signaturesOf(const Kernels &kernels);

/// Lets the float ops of a context find their kernels. At most once for each context.
void useKernels(mlir::MLIRContext &context, const Kernels &kernels, const Target &target);

} // namespace dx
