// Chooses how far npu-promote goes, by compiling trials.
#pragma once

#include "driver/self_check.h"
#include "driver/stages.h"

namespace dx {

/// Of a calibrated function, were it compiled as it is.
int64_t trialCycles(const Pipeline &real, const Recipe &recipe, const std::string &target);

/// Promotes as much as the recipe's budget allows. Gives the cycles without any promotion.
int64_t promoteWithinBudget(Pipeline &real, const Recipe &recipe, const std::string &target);

/// Below this an output is of no use, so the budget gives way.
constexpr double kUsableDb = 15;

/// Promotes until the worst output, which now has `worst` dB, is usable. False if that helps
/// little, and then nothing changes.
bool promoteUntilUsable(Pipeline &real, const Recipe &recipe, const std::string &target,
                        const SelfCheck &check, double worst);

} // namespace dx
