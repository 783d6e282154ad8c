#pragma once

#include "dialects/npu/ops.h"

namespace dx::npu {

/// A reshape that splits the channels into several axes, a transpose of those, and a reshape back.
/// Its result can keep a scale for each channel. The two values inside have no axis for such
/// scales, so their types then say only how the integers are stored.
struct Shuffle {
  mlir::Value input;
  mlir::Value result;
  /// For each channel of the result, that of the input.
  Dims channels;

  /// The one of which `op` is any of the three ops.
  static std::optional<Shuffle> around(mlir::Operation *op);
};

/// For the result of an op that only picks: its operand and sourceChannels, or those of the whole
/// shuffle that it ends.
std::pair<mlir::Value, std::optional<Dims>> channelSourceOf(mlir::Value value);

} // namespace dx::npu
