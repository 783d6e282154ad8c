// A rule says which cycles of the critical path it could win, and what the user can do for them.
#pragma once

#include "profiler/advice.h"
#include "support/text.h"

#include <format>

namespace dx::rules {

/// Some of the critical path's cycles, by layer.
struct Stake {
  /// `share` says how much of each charge is at stake, from 0 to 1.
  Stake(const Profile &profile, llvm::function_ref<double(const Charge &, const Event &)> share);
  /// Likewise, but of the work on one resource alone. No more is at stake than the other resources
  /// leave, as they have their work to do anyway.
  Stake(const Profile &profile, Resource resource,
        llvm::function_ref<double(const Command &, const Event &)> share);

  /// Whether that is enough of the run to tell the user.
  bool matters() const;
  /// The sum of a figure over its layers.
  int64_t sum(int64_t LayerProfile::*figure) const;
  /// Gives a finding these layers and cycles.
  Finding of(Finding finding) const;

  /// The one with most at stake first.
  std::vector<const LayerProfile *> layers;
  int64_t cycles = 0;
  int64_t runCycles = 0;
};

/// Whether cores share each frame, so that `--optimize throughput` would be a change.
bool sharesFrames(const Profile &profile);

std::optional<Finding> costlyInt16(const Profile &profile);
std::optional<Finding> dramPorts(const Profile &profile);
std::optional<Finding> dramSpills(const Profile &profile);
std::optional<Finding> dramWeights(const Profile &profile);
std::optional<Finding> hostOps(const Profile &profile);
std::optional<Finding> idleCores(const Profile &profile);
std::optional<Finding> noBound(const Profile &profile);
std::optional<Finding> partialBursts(const Profile &profile);
std::optional<Finding> registerWrites(const Profile &profile);
std::optional<Finding> vectorBound(const Profile &profile);
std::optional<Finding> wastedArray(const Profile &profile);

} // namespace dx::rules
