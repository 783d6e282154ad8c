// A filter bank before a logarithm, as in a log-mel front end. Its small sums count as much as its
// large ones, and powers span more than 16 bits.
#pragma once

#include "dialects/npu/ops.h"

namespace dx {

/// Whether it adds up such powers: its weights are not negative, and a logarithm reads the sums.
bool isFilterBank(npu::ConvOp conv);

/// Gives 32 bits to the powers that each filter bank reads.
void widenSpectra(mlir::func::FuncOp function);

} // namespace dx
