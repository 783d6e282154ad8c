#pragma once

#include "frontend/ppu_config.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace dx {

/// The ONNX nodes whose results the filter reads, layer by layer.
std::vector<std::string> headNodes(const Ppu &ppu);

/// Replaces the outputs of a function that was just imported, which are those of headNodes, with
/// the candidates that reach the threshold.
void filterCandidates(mlir::func::FuncOp function, const Ppu &ppu);

} // namespace dx
