#pragma once

#include "targets/target.pb.h"

#include <string>
#include <vector>

namespace dx {

using Target = proto::Target;

/// What every target has in common.
constexpr int kQueueDepth = 16;
constexpr int kSemaphores = 64;
constexpr int kMaxWaits = 4;
constexpr int kMaxSignals = 4;
constexpr int kMaxCores = 16;

std::vector<std::string> builtinTargets();

/// A built-in target by name, or one in a file. The result holds its register map.
Target loadTarget(const std::string &nameOrPath);

/// Throws unless every figure is in range.
void checkTarget(const Target &target);

} // namespace dx
