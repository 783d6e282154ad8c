// From ranges to scales and zero points.
#pragma once

#include "dialects/npu/annotations.h"
#include "quant/range.h"

namespace dx {

/// A value of 32 bits is expected to stay within this many times its calibrated range.
constexpr double kHeadroom = 4;

/// Inputs in use go further than samples do, and 16 bits have steps to spare.
inline Range withRoom(Range seen) { return seen.with({seen.low * 1.5, seen.high * 1.5}); }

/// Covers each range, and holds zero exactly. 8 and 16 bits are asymmetric. 32 have room to spare,
/// and a power of two for their scale, so that they also hold whole numbers and halves exactly.
npu::Encoding encodingFor(llvm::ArrayRef<Range> ranges, int bits);

/// Whether a stored value gets an encoding of its own, and does not take over that of an operand.
inline bool choosesEncoding(mlir::Value value) {
  return npu::comesFromHost(value) ||
         llvm::isa<npu::PointwiseOp, npu::ConcatOp, npu::SelectOp, npu::KernelOp>(
             value.getDefiningOp());
}

/// The range of a value over all its channels, or of the value whose elements it picks.
std::optional<Range> annotatedRange(mlir::Value value);
/// Likewise, or else the extremes of a constant or of a fixed encoding.
Range knownRange(mlir::Value value);

/// The encoding that a value's annotations ask for. Throws if it has no range.
npu::Encoding annotatedEncoding(mlir::Value value);

/// Likewise, also for a value that picks from such a one. Nothing if the quantizer will choose.
std::optional<npu::Encoding> plannedEncoding(mlir::Value value);
/// One range, or one for each channel.
void setChannelRanges(mlir::Value value, llvm::ArrayRef<Range> ranges);

/// The lowest and highest values that a float tensor has, or that an encoding can hold.
Range extremesOf(const Tensor &tensor);
Range extremesOf(const npu::Encoding &encoding);

/// Whether each value of a float tensor is a whole number that a float holds exactly.
bool isWhole(const Tensor &tensor);

/// The stored form of a float tensor with channels last.
Tensor encode(const Tensor &tensor, const npu::Encoding &encoding);

} // namespace dx
