// Chooses how far npu-promote goes, by compiling trials.
#pragma once

#include "driver/self_check.h"
#include "driver/stages.h"

namespace dx {

/// Below this an output is of no use, so the budget gives way.
constexpr double kUsableDb = 15;

class MixedPrecision {
public:
  /// `real` is calibrated, and has its sensitivities. The arguments must outlive it.
  MixedPrecision(Pipeline &real, const Recipe &recipe, const NpuToAtomOptions &backEnd,
                 ScalingCache &cache)
      : real_(real), recipe_(recipe), backEnd_(backEnd), cache_(cache) {}

  /// Promotes as much as the recipe's budget allows. Gives the cycles without any promotion.
  int64_t promoteWithinBudget();

  /// A trial, and how it did in the check.
  struct Checked {
    Quantized quantized;
    std::vector<OutputAgreement> outputs;
  };

  /// Promotes until the worst output, which now has `worst` dB, is usable. Nothing if that helps
  /// little, and then nothing changes.
  std::optional<Checked> promoteUntilUsable(const SelfCheck &check, double worst,
                                            bool keepsSettled);

private:
  /// Of a calibrated function, were it compiled as it is.
  int64_t cyclesOf(const Pipeline &real) const;

  Pipeline &real_;
  const Recipe &recipe_;
  const NpuToAtomOptions &backEnd_;
  ScalingCache &cache_;
};

} // namespace dx
