// From ranges to scales and zero points.
#pragma once

#include "dialects/npu/types.h"
#include "quant/statistics.h"

namespace dx {

/// The annotations of an op's result or of an argument.
npu::RangeAttr rangeOf(mlir::Value value);
int bitsOf(mlir::Value value);
void annotate(mlir::Value value, llvm::StringRef name, mlir::Attribute attribute);

/// Covers each range, and holds zero exactly. 8 and 16 bits are asymmetric; 32 have room to spare.
npu::Encoding encodingFor(llvm::ArrayRef<Range> ranges, int bits);

/// The encoding that a value's annotations ask for. Throws if it has no range.
npu::Encoding annotatedEncoding(mlir::Value value);

/// The stored form of a float tensor with channels last.
Tensor encode(const Tensor &tensor, const npu::Encoding &encoding);

} // namespace dx
