// Which channels can have scales of their own, and which should have the same.
#pragma once

#include "dialects/npu/ops.h"

#include "llvm/ADT/DenseSet.h"

namespace dx {

/// The convolutions whose weights others have too, as the steps of a recurrent layer do. Whatever
/// fits the weights to one of them would multiply the program's size.
llvm::DenseSet<mlir::Operation *> sharingWeights(mlir::func::FuncOp function);

/// What may differ between a value's channels, given all that reads it.
enum class Freedom : uint8_t { Nothing, Scales, ScalesAndZeros };

llvm::DenseMap<mlir::Value, Freedom> freedomsOf(mlir::func::FuncOp function);

/// Values that are encoded together: concatenations and their parts, which then need no rescaling.
/// Channels that must have one scale are one *slot*.
struct ChannelGroup {
  struct Member {
    mlir::Value value;
    /// For each channel: its slot, and whether it is rounded here, and not in a part before.
    std::vector<int64_t> slots;
    std::vector<bool> rounds;
  };
  struct Reader {
    npu::ConvOp conv;
    std::vector<int64_t> slots;
  };

  std::vector<Member> members;
  std::vector<Reader> readers;
  int64_t slots = 0;
  int bits = 8;
  /// Whether its channels were measured. If not, it is one value, whose range is settled.
  bool isFree = false;
  bool sharesZero = false;
};

std::vector<ChannelGroup> channelGroupsOf(mlir::func::FuncOp function);

} // namespace dx
