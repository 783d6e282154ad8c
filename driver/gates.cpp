#include "driver/gates.h"

#include <cmath>
#include <format>

namespace dx {

/// Scores are quotients, so a drop of exactly 0.1 may come out a hair above it.
static constexpr double kRounding = 1e-9;

std::vector<Gate> checkLimits(const Limits &limits, const ValidateResult &result) {
  std::vector<Gate> gates;
  // No comparison holds for NaN, so it meets no limit.
  auto atLeast = [&](const char *flag, std::optional<double> limit, std::string measure,
                     double value) {
    if (limit)
      gates.push_back({flag, std::move(measure), value, *limit, value >= *limit - kRounding});
  };
  auto atMost = [&](const char *flag, std::optional<double> limit, std::string measure,
                    double value) {
    if (limit)
      gates.push_back({flag, std::move(measure), value, *limit, value <= *limit + kRounding});
  };

  if (result.outputs.empty())
    atLeast("min_sqnr", limits.minSqnr, "SQNR, which a program with a 'ppu' lacks,", NAN);
  for (const OutputAgreement &output : result.outputs)
    for (const Agreement &it :
         llvm::concat<const Agreement>(llvm::ArrayRef(output.whole), output.parts))
      atLeast("min_sqnr", limits.minSqnr, std::format("SQNR of '{}'", it.name), it.sqnrDb());

  auto score = result.score.value_or(ValidateResult::Score{.real = NAN, .integer = NAN});
  atLeast("min_score", limits.minScore, std::format("int8 {}", score.name()), score.integer);
  atMost("max_drop", limits.maxDrop, std::format("drop in {}", score.name()),
         score.real - score.integer);

  const Performance &run = result.performance;
  atMost("max_cycles", limits.maxCycles,
         std::format("cycle count{}{}",
                     run.frames > 1 ? std::format(" for {} frames", run.frames) : "",
                     run.hostNodes.empty() ? "" : " without the host's time"),
         static_cast<double>(run.cycles));
  atMost("max_host_ops", limits.maxHostOps, "host op count",
         static_cast<double>(run.hostNodes.size()));
  return gates;
}

} // namespace dx
