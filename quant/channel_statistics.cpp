#include "quant/channel_statistics.h"

#include "kernels/real.h"
#include "quant/tune.h"

#include <cmath>

namespace dx {

/// So many of the samples' extremes tell how long a channel's tail is.
static constexpr int64_t kRecords = 9;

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

/// The next sample breaks the record once in `samples_ + 1` times. If it then does so by an
/// exponential amount of mean `tail`, room `r` leaves it an error of `2 tail^2 exp(-r / tail)`. The
/// best room is where that falls as fast as the rounding error of all the values grows.
double ChannelStatistics::headroom(const Eigen::ArrayXd &records, double width) const {
  auto samples = static_cast<double>(samples_);
  int64_t count = std::min(samples_ / 2, kRecords - 1);
  double seen = count == 0 ? 0 : records.head(count).mean() - records[count];
  // Records may lie close by chance. No tail is much shorter than a Gaussian's.
  double tail =
      std::max(seen, std::abs(records[0]) / (1 + TUNE("TAIL", 3) * std::log(samples * length_)));
  if (tail == 0)
    return 0;
  // Neighbours are clipped together, and their errors add up.
  double cluster = TUNE("K", 1) * std::pow(length_, TUNE("KP", 0.25));
  double odds = 12 * 255 * 255 * cluster * tail / ((samples + 1) * length_ * (width + 2 * tail));
  return tail * std::max(TUNE("NEG", 0), std::log(odds));
}

std::vector<Range> ChannelStatistics::withHeadroom(Range limits) const {
  // A tensor that never had one of the signs probably cannot have it.
  Range seen{-lows_.col(0).maxCoeff(), highs_.col(0).maxCoeff()};
  limits = Range{seen.low >= 0 ? 0 : limits.low, seen.high <= 0 ? 0 : limits.high}.with(seen);
  std::vector<Range> ranges;
  for (int64_t c = 0; c < mean_.size(); ++c) {
    Range own{-lows_(c, 0), highs_(c, 0)};
    double width = own.with({}).width();
    ranges.push_back(
        Range{own.low - headroom(lows_.row(c), width), own.high + headroom(highs_.row(c), width)}
            .within(limits));
  }
  return ranges;
}

} // namespace dx
