#include "driver/mixed_precision.h"

#include "simulator/timing.h"
#include "support/error.h"

namespace dx {

static constexpr int kMostTrials = 4;

/// Infinite if the wider tensors do not fit the target.
static double ifItFits(llvm::function_ref<int64_t()> cycles) {
  try {
    return static_cast<double>(cycles());
  } catch (const Error &error) {
    // The choice must not depend on the machine.
    if (llvm::StringRef(error.what()).contains("out of memory"))
      throw;
    return INFINITY;
  }
}

/// Uses up the integer function.
static int64_t cyclesOn(const NpuToAtomOptions &backEnd, Pipeline &integer) {
  proto::Program program = generate(integer, backEnd);
  return timeProgram(program, decode(program)).cycles;
}

int64_t MixedPrecision::cyclesOf(const Pipeline &real) const {
  // How weights are rounded does not change the time.
  Recipe quick = recipe_;
  quick.skipped.insert(Recipe::Method::Rounding);
  return cyclesOn(backEnd_, *quantize(real, quick, cache_).integer);
}

int64_t MixedPrecision::promoteWithinBudget() {
  int64_t plain = cyclesOf(real_);
  double allowed = static_cast<double>(plain) * recipe_.budget / 100;
  // In the pass's estimated cycles: the most that are known to fit, and the fewest known not to.
  double fits = 0;
  double fails = INFINITY;
  double asked = allowed;
  double last = NAN;
  for (int round = 0; round < kMostTrials && asked > 0; ++round) {
    Pipeline trial(real_);
    trial.run(createPromote({backEnd_.target, backEnd_.throughput, asked}, cache_));
    double added = ifItFits([&] { return cyclesOf(trial); }) - static_cast<double>(plain);
    (added <= allowed ? fits : fails) = asked;
    if (added <= allowed && (added > 0.85 * allowed || added == std::exchange(last, added)))
      break;
    // The last trial aims lower if none has fitted yet.
    double aim = fits == 0 && round + 2 == kMostTrials ? 0.7 : 0.95;
    asked *= std::clamp(aim * allowed / std::max(added, 1.0), 0.25, 3.0);
    asked = asked > fits && asked < fails ? asked : std::midpoint(fits, fails);
  }
  if (fits > 0)
    real_.run(createPromote({backEnd_.target, backEnd_.throughput, fits}, cache_));
  return plain;
}

std::optional<MixedPrecision::Checked>
MixedPrecision::promoteUntilUsable(const SelfCheck &check, double worst, bool keepsSettled) {
  // The check has few samples, and they are the ones that the ranges were fitted to.
  constexpr double margin = 2;
  std::optional<Checked> best;
  PromoteOptions bestOptions;
  double reached = worst;
  double wanted = 0;
  for (int round = 0; round < kMostTrials && reached < kUsableDb; ++round) {
    wanted += (kUsableDb + margin - reached) * (1 + round);
    PromoteOptions options{.target = backEnd_.target,
                           .throughput = backEnd_.throughput,
                           .noiseShare = std::pow(10, -wanted / 10)};
    Pipeline trial(real_);
    trial.run(createPromote(options, cache_));
    Checked checked;
    auto build = [&] {
      checked.quantized = quantize(trial, recipe_, cache_, {.keepsSettled = keepsSettled});
      Pipeline lowered(*checked.quantized.integer);
      return cyclesOn(backEnd_, lowered);
    };
    if (!std::isfinite(ifItFits(build)))
      break;
    checked.outputs = check.of(checked.quantized.integer->function());
    if (double now = worstDb(checked.outputs); now > reached + 1 || now >= kUsableDb) {
      best = std::move(checked);
      bestOptions = options;
      reached = now;
    }
  }
  if (best)
    real_.run(createPromote(bestOptions, cache_));
  return best;
}

} // namespace dx
