#include "driver/mixed_precision.h"

#include "simulator/timing.h"
#include "support/error.h"

namespace dx {

static constexpr int kMostTrials = 4;

int64_t trialCycles(const Pipeline &real, const Recipe &recipe, const std::string &target) {
  // How weights are rounded does not change the time.
  Recipe quick = recipe;
  quick.skipped.insert(Recipe::Method::Rounding);
  Pipeline trial(real);
  settle(trial, quick);
  makeIntegers(trial);
  proto::Program program = generate(trial, target);
  return timeProgram(program, decode(program)).cycles;
}

/// Infinite if the wider tensors do not fit the target.
static double cyclesIfItFits(const Pipeline &real, const Recipe &recipe,
                             const std::string &target) {
  try {
    return static_cast<double>(trialCycles(real, recipe, target));
  } catch (const Error &) {
    return INFINITY;
  }
}

int64_t promoteWithinBudget(Pipeline &real, const Recipe &recipe, const std::string &target) {
  int64_t plain = trialCycles(real, recipe, target);
  double allowed = static_cast<double>(plain) * recipe.budget / 100;
  // In the pass's estimated cycles: the most that are known to fit, and the fewest known not to.
  double fits = 0;
  double fails = INFINITY;
  double asked = allowed;
  double last = NAN;
  for (int round = 0; round < kMostTrials && asked > 0; ++round) {
    Pipeline trial(real);
    trial.run(createPromote({target, asked}));
    double added = cyclesIfItFits(trial, recipe, target) - static_cast<double>(plain);
    (added <= allowed ? fits : fails) = asked;
    if (added <= allowed && (added > 0.85 * allowed || added == std::exchange(last, added)))
      break;
    // The last trial aims lower if none has fitted yet.
    double aim = fits == 0 && round + 2 == kMostTrials ? 0.7 : 0.95;
    asked *= std::clamp(aim * allowed / std::max(added, 1.0), 0.25, 3.0);
    asked = asked > fits && asked < fails ? asked : std::midpoint(fits, fails);
  }
  if (fits > 0)
    real.run(createPromote({target, fits}));
  return plain;
}

bool promoteUntilUsable(Pipeline &real, const Recipe &recipe, const std::string &target,
                        const SelfCheck &check, double worst) {
  // The check has few samples, and they are the ones that the ranges were fitted to.
  constexpr double margin = 2;
  std::optional<PromoteOptions> best;
  double reached = worst;
  double wanted = 0;
  for (int round = 0; round < kMostTrials && reached < kUsableDb; ++round) {
    wanted += (kUsableDb + margin - reached) * (1 + round);
    PromoteOptions options{.target = target, .noiseShare = std::pow(10, -wanted / 10)};
    Pipeline trial(real);
    trial.run(createPromote(options));
    if (!std::isfinite(cyclesIfItFits(trial, recipe, target)))
      break;
    settle(trial, recipe);
    makeIntegers(trial);
    if (double now = worstDb(check.of(trial.function())); now > reached + 1 || now >= kUsableDb)
      std::tie(best, reached) = std::pair(options, now);
  }
  if (best)
    real.run(createPromote(*best));
  return best.has_value();
}

} // namespace dx
