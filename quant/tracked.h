#pragma once

#include "quant/backdrop.h"
#include "quant/channel_statistics.h"
#include "quant/statistics.h"

#include "mlir/IR/Value.h"

namespace dx {

/// A value that calibration follows, and what it has seen of it.
struct Tracked {
  struct Sample {
    Observation whole;
    ChannelObservation channels;
    Backdrop backdrop;
  };

  mlir::Value value;
  bool needsRange;
  int maskedSide;
  bool mayClip = false;
  bool hasHistogram = false;
  bool seeksBackdrop = false;
  bool finite = true;
  int64_t flatSamples = 0;
  Statistics statistics;
  Backdrop backdrop;
  /// If it is measured: by channel, and as one channel.
  std::optional<std::pair<ChannelStatistics, ChannelStatistics>> moments;

  /// Threads may call it at once.
  Sample observe(const Tensor &tensor) const;
  void add(const Sample &sample);
  /// Over all channels. With `refine`, the method's range is only the start.
  Range range(RangeMethod method, bool refine) const;
  void setMeasures(bool byChannel, int64_t samples) const;
  /// Whether its range is free to follow the samples.
  bool isFree() const;
};

} // namespace dx
