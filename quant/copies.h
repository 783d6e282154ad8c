// Copies of a tensor's noisiest channels, which together have finer steps than one.
//
// A *chain* is a convolution that reads all its input's channels, any depthwise ones after it, and
// the convolutions that then read all of theirs. A channel is copied by repeating its filters, and
// the readers share its weights among the copies. Each of k copies is rounded at another k-th of a
// step, so their mean has steps k times as fine. A narrow layer leaves most of the matrix engine
// idle, so this can cost far less than 16 bits.
#pragma once

#include "dialects/npu/builder.h"

namespace dx {

struct Chain {
  /// Each with the output stage that alone reads it.
  llvm::SmallVector<std::pair<npu::ConvOp, npu::PointwiseOp>, 2> layers;
  llvm::SmallVector<npu::ConvOp, 2> readers;

  mlir::Value first() const { return layers[0].second->getResult(0); }
  /// Changes only the types.
  void setChannels(int64_t channels) const;
};

std::vector<Chain> chainsOf(mlir::func::FuncOp function);

/// For each channel of a value, the model's channel that it holds. Empty if it has no copies.
Dims copiedChannelsOf(mlir::Value value);

} // namespace dx
