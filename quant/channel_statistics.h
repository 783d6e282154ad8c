// What calibration remembers of each channel of a tensor, and the room that it leaves them.
#pragma once

#include "quant/range.h"
#include "support/tensor.h"

#include <Eigen/Core>

namespace dx {

/// The channels of one sample.
struct ChannelObservation {
  Eigen::ArrayXd low;
  Eigen::ArrayXd high;
  Eigen::ArrayXd mean;
  Eigen::ArrayXd variance;

  static ChannelObservation of(const Tensor &tensor);
  /// As if they were one channel.
  ChannelObservation merged() const;
};

class ChannelStatistics {
public:
  /// Each channel has this many values in a sample.
  explicit ChannelStatistics(int64_t length) : length_(static_cast<double>(length)) {}

  void add(const ChannelObservation &observation);
  const Eigen::ArrayXd &mean() const { return mean_; }
  Eigen::ArrayXd variance() const { return squares_ / static_cast<double>(samples_); }
  /// Each channel's extremes, and as much more within `limits` as pays for 8 bits: until coarser
  /// steps cost more than the clipping of unseen values would.
  std::vector<Range> withHeadroom(Range limits) const;

private:
  Eigen::ArrayXd headroom(const Eigen::ArrayXXd &records, const Eigen::ArrayXd &widths) const;

  double length_;
  int64_t samples_ = 0;
  Eigen::ArrayXd mean_;
  Eigen::ArrayXd squares_;
  /// For each channel a row of the samples' largest extremes, largest first. Lows are negated.
  Eigen::ArrayXXd lows_;
  Eigen::ArrayXXd highs_;
};

} // namespace dx
