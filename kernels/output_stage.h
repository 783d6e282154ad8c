#pragma once

#include "kernels/simd.h"
#include "support/tensor.h"

namespace dx::kernels {

/// What turns accumulators into stored values, prepared once for many runs.
class OutputStage {
public:
  /// Each list has a row of Rescale for each channel, or one for all, or is absent.
  struct Constants {
    Tensor scale;
    Tensor addendScale;
    Tensor table;
    Tensor outputScale;
  };

  /// Stores accumulators as they are.
  OutputStage() = default;
  OutputStage(const StageSettings &settings, const Constants &constants, int64_t channels);

  /// Whether 32 bits suffice for accumulators and addends up to these magnitudes.
  bool fitsNarrow(double accumulator, double addend) const;

  /// Finishes a block that starts at `channel`, and stores it. Overwrites `block` and `addend`.
  template <class T>
  void apply(const BlockLoops<T> &loops, Block<T> &block, Block<T> *addend, int64_t channel,
             Pixels output) const;

private:
  /// A list of rescales in the two forms that the SIMD loops take.
  class Rescales {
  public:
    Rescales(const Tensor &rows, int64_t leftShift, int64_t channels);
    RescaleLanes lanes(bool narrow, int64_t channel) const;
    /// The largest result for inputs up to `input`, or infinity if 32 bits would overflow.
    double narrowBound(double input) const;

  private:
    int64_t pitch_;
    std::vector<int32_t> words_;
    double largestInput_ = std::numeric_limits<double>::infinity();
    double largestGain_ = 0;
    double largestOffset_ = 0;
  };

  StageSettings settings_;
  std::optional<Rescales> scale_;
  std::optional<Rescales> addendScale_;
  std::optional<Rescales> outputScale_;
  Tensor table_;
};

} // namespace dx::kernels
