// Limits that a validated program must keep to.
#pragma once

#include "driver/validate.h"

namespace dx {

struct Limits {
  /// In dB, for every output and every part of one.
  std::optional<double> minSqnr;
  /// In percent, and in points below the float model.
  std::optional<double> minScore;
  std::optional<double> maxDrop;
  std::optional<double> maxCycles;
  std::optional<double> maxHostOps;
};

/// One measure against its limit.
struct Gate {
  /// The limit's flag, such as "min_sqnr".
  std::string flag;
  /// Such as "SQNR of 'scores'".
  std::string measure;
  /// Not a number if it could not be measured.
  double value;
  double limit;
  bool met;
};

/// At least one for each limit that is given.
std::vector<Gate> checkLimits(const Limits &limits, const ValidateResult &result);

} // namespace dx
