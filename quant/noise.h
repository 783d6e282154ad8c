// A model of the noise that rounding leaves in the outputs, as a share of their signal. Each stored
// value and each weight is off by an even amount within half a step, independently of the others.
#pragma once

#include "quant/channel_groups.h"
#include "quant/range.h"

#include <map>
#include <mutex>

namespace dx {

/// One choice of ranges for a group's slots.
struct Scaling {
  std::vector<Range> ranges;
  /// From rounding the group's values, and from each reader's weights if they have 8 bits.
  double valueNoise = 0;
  std::vector<double> weightNoise;

  double noise(llvm::ArrayRef<int> weightBits) const;
};

/// The choices for values of this many bits. Tight ranges round the values finely, but a reader's
/// weights absorb the scales, and the weights of a channel with a small one get few steps. So the
/// choices go from one range for all, through ranges in which all channels are equally noisy, to
/// tight ones.
std::vector<Scaling> scalingsOf(const ChannelGroup &group, int bits);

/// Remembers scalings across the copies of one function, which may differ in their annotations.
/// Threads may share it.
class ScalingCache {
public:
  /// As scalingsOf gives them.
  std::vector<Scaling> of(const ChannelGroup &group, int bits);

private:
  std::mutex mutex_;
  std::map<std::vector<intptr_t>, std::vector<Scaling>> known_;
};

/// The widest that is about as quiet as any, since use may go where the samples did not.
const Scaling &bestOf(llvm::ArrayRef<Scaling> scalings, llvm::ArrayRef<int> weightBits);

/// As they are annotated, for each reader.
std::vector<int> weightBitsOf(const ChannelGroup &group);

} // namespace dx
