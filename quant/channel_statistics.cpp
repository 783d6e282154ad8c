#include "quant/channel_statistics.h"

#include "kernels/real.h"

#include <cmath>

namespace dx {

/// So many of the samples' extremes tell how long a channel's tail is.
static constexpr int64_t kRecords = 9;
/// Until the channels show otherwise, tails are as if this many had shown exponential ones.
static constexpr double kPrior = 4;
/// Gives some room even to a channel with very many values. Large values matter more than their
/// squares say, and clipping below the record lost up to 11 dB.
static constexpr double kLeastOdds = 1.5;
/// No channel goes beyond this many times the tensor's own extreme.
static constexpr double kMostRoom = 3;

ChannelObservation ChannelObservation::of(const Tensor &tensor) {
  kernels::real::Moments moments = kernels::real::momentsOf(tensor);
  auto array = [](const std::vector<double> &list) {
    return Eigen::ArrayXd::Map(list.data(), std::ssize(list));
  };
  return {array(moments.low), array(moments.high), array(moments.mean), array(moments.variance)};
}

ChannelObservation ChannelObservation::merged() const {
  auto one = [](double value) { return Eigen::ArrayXd::Constant(1, value); };
  return {one(low.minCoeff()), one(high.maxCoeff()), one(mean.mean()),
          one((variance + (mean - mean.mean()).square()).mean())};
}

static void record(Eigen::ArrayXXd &records, Eigen::ArrayXd extremes) {
  for (auto place : records.colwise()) {
    Eigen::ArrayXd lower = place.min(extremes);
    place = place.max(extremes);
    extremes = std::move(lower);
  }
}

void ChannelStatistics::add(const ChannelObservation &observation) {
  if (samples_++ == 0) {
    mean_ = squares_ = Eigen::ArrayXd::Zero(observation.mean.size());
    lows_ = highs_ =
        Eigen::ArrayXXd::Constant(mean_.size(), kRecords, std::numeric_limits<double>::lowest());
  }
  Eigen::ArrayXd change = observation.mean - mean_;
  mean_ += change / static_cast<double>(samples_);
  squares_ += observation.variance + change * (observation.mean - mean_);
  record(lows_, -observation.low);
  record(highs_, observation.high);
}

/// For each channel, how far to go beyond its record.
///
/// The next sample breaks the record once in `samples_ + 1` times, by an amount with a generalised
/// Pareto distribution. The best room is where the error of clipping that amount falls as fast as
/// the rounding error of all the values grows.
Eigen::ArrayXd ChannelStatistics::headroom(const Eigen::ArrayXXd &records,
                                           const Eigen::ArrayXd &widths) const {
  auto samples = static_cast<double>(samples_);
  int64_t count = std::min(samples_ / 2, kRecords - 1);
  Eigen::ArrayXd tails = Eigen::ArrayXd::Zero(records.rows());
  // How much further the record lies from the next than in an exponential tail. One channel says
  // little of that, so all are taken together.
  double lead = 1;
  if (count > 0) {
    tails = records.leftCols(count).rowwise().mean() - records.col(count);
    lead = (((records.col(0) - records.col(1)) / tails.max(1e-300)).sum() + kPrior) /
           (static_cast<double>((tails > 0).count()) + kPrior);
  }
  // From a Gaussian's to the heaviest that still has a variance, but never zero.
  double shape = std::clamp((lead - 1) * 0.4, -0.1, 0.4) + 1e-6;
  // Records may lie close by chance. No tail is under a third of a Gaussian's.
  tails = (tails * lead).max(records.col(0).abs() / (1 + 6 * std::log(samples * length_ + 8)));
  // A record that three samples share is a limit, such as the logarithm of silence.
  tails *= (records.col(0) > records.col(2)).cast<double>();
  // Neighbours are clipped together, and their errors add up.
  double cluster = std::pow(length_, 0.25) / 2;
  Eigen::ArrayXd odds = 12 * 255 * 255 * cluster * tails /
                        ((samples + 1) * length_ * (widths + 2 * tails).max(1e-300));
  return tails * (odds.max(kLeastOdds).pow(shape) - 1) / shape;
}

std::vector<Range> ChannelStatistics::withHeadroom(Range limits) const {
  // A tensor that never had one of the signs probably cannot have it.
  Range seen{-lows_.col(0).maxCoeff(), highs_.col(0).maxCoeff()};
  double reach = kMostRoom * seen.magnitude();
  limits = Range{seen.low >= 0 ? 0 : -reach, seen.high <= 0 ? 0 : reach}.within(limits).with(seen);
  Eigen::ArrayXd widths = lows_.col(0).max(0) + highs_.col(0).max(0);
  Eigen::ArrayXd low = -lows_.col(0) - headroom(lows_, widths);
  Eigen::ArrayXd high = highs_.col(0) + headroom(highs_, widths);
  std::vector<Range> ranges(widths.size());
  for (int64_t c = 0; c < widths.size(); ++c)
    ranges[c] = Range{low[c], high[c]}.within(limits);
  return ranges;
}

} // namespace dx
