#include "quant/table.h"

#include "support/arithmetic.h"

#include <cmath>

namespace dx {
namespace {

constexpr int kSegments = kTableKnots - 1;
constexpr double kFraction = 1 << kTableFractionBits;

/// A function whose results are kept within limits.
struct Curve {
  const Formula &function;
  Range limits;

  /// The function's value where it stops being defined, between these two arguments.
  float valueAtEdge(double inside, double outside) const {
    for (int round = 0; round < 40; ++round) {
      double middle = std::midpoint(inside, outside);
      (std::isnan(function(static_cast<float>(middle))) ? outside : inside) = middle;
    }
    return function(static_cast<float>(inside));
  }

  /// At `count` even steps. Where it is undefined, it has the nearest value at which it is not.
  std::vector<float> sample(double first, double step, int count) const {
    std::vector<float> values(count);
    for (auto [i, value] : llvm::enumerate(values))
      value = static_cast<float>(first + static_cast<double>(i) * step);
    function.apply(values);
    auto isDefined = [](float value) { return !std::isnan(value); };
    auto at = [&](int64_t i) { return first + static_cast<double>(i) * step; };
    int64_t defined = llvm::find_if(values, isDefined) - values.begin();
    float edge = defined == 0 || defined == count ? 0 : valueAtEdge(at(defined), at(defined - 1));
    for (int64_t i = 0; i < count; ++i) {
      if (isDefined(values[i]))
        defined = i;
      else if (defined == i - 1)
        edge = valueAtEdge(at(defined), at(i));
      values[i] = std::clamp(isDefined(values[i]) ? values[i] : edge,
                             static_cast<float>(limits.low), static_cast<float>(limits.high));
    }
    return values;
  }

  /// Going from `from` towards `to`, the last argument before the curve starts to change.
  double endOfFlat(double from, double to, double tolerance) const {
    constexpr int probes = 1024;
    // Each round looks closer, so that a corner such as a clamp's ends up on a knot.
    float flat = sample(from, (to - from) / probes, probes + 1).front();
    for (int round = 0; round < 3; ++round) {
      double step = (to - from) / probes;
      std::vector<float> values = sample(from, step, probes + 1);
      auto changed =
          llvm::find_if(values, [&](float value) { return std::abs(value - flat) > tolerance; });
      if (changed == values.end() || changed == values.begin())
        break;
      to = from + static_cast<double>(changed - values.begin()) * step;
      from = to - step;
    }
    return from;
  }
};

/// The arguments that the knots span.
Range chooseDomain(const Curve &curve, Range arguments, double tolerance) {
  arguments = changingDomain(curve.function, arguments, curve.limits, tolerance);
  double width = std::max({arguments.high - arguments.low, std::abs(arguments.high) * 1e-3, 1e-20});
  if (arguments.low > -width / kSegments || arguments.high < width / kSegments)
    return {arguments.high - width, arguments.high};
  // Many functions have a corner at zero, so that is a knot too.
  double step = width / (kSegments - 1);
  double low = std::floor(arguments.low / step) * step;
  return {low, low + step * kSegments};
}

/// Chords lie all on one side of a curve, by two thirds of their sag on average. So knots move by
/// that, where both their chords agree. Corners and jumps stay where they are.
std::vector<float> fittedKnots(const Curve &curve, double first, double step) {
  std::vector<float> halves = curve.sample(first, step / 2, 2 * kTableKnots - 1);
  auto sagAt = [&](int i) { return halves[i] - std::midpoint(halves[i - 1], halves[i + 1]); };
  std::vector<float> knots;
  for (int i = 0; i < std::ssize(halves); i += 2) {
    bool isInner = i > 0 && i + 1 < std::ssize(halves);
    auto [least, most] =
        isInner ? std::minmax({sagAt(i - 1), sagAt(i + 1)}) : std::pair(0.0F, 0.0F);
    knots.push_back(halves[i] + std::clamp(0.0F, least, most) * 2 / 3);
  }
  return knots;
}

} // namespace

Range changingDomain(const Formula &function, Range arguments, Range results, double tolerance) {
  Curve curve{function, results};
  // The second round finds detail that was too narrow for the first to see.
  for (int round = 0; round < 2; ++round) {
    arguments.low = curve.endOfFlat(arguments.low, arguments.high, tolerance);
    arguments.high = curve.endOfFlat(arguments.high, arguments.low, tolerance);
  }
  return arguments;
}

Table tabulate(const Formula &function, Range arguments, Range results, double tolerance,
               double leastUnit) {
  // With a margin, the corner that the limits make lies where the output has saturated.
  double margin = (results.high - results.low) / 16;
  Curve curve{function, {results.low - margin, results.high + margin}};
  Range domain = chooseDomain(curve, arguments, tolerance);
  double step = (domain.high - domain.low) / kSegments;
  std::vector<float> values = fittedKnots(curve, domain.low, step);

  auto [low, high] = std::ranges::minmax(values);
  double centre = std::midpoint<double>(low, high);
  double unit = std::max(
      {(high - centre) / 32767, std::abs(centre) * 0x1p-21, tolerance / 16, leastUnit * kFraction});
  Tensor knots(DType::I16, {kTableKnots});
  llvm::transform(values, knots.data<int16_t>(),
                  [&](float value) { return std::lround((value - centre) / unit); });
  return {knots, step / kFraction, std::midpoint(domain.low, domain.high), unit / kFraction,
          centre};
}

bool isTooCoarse(const Formula &function, Range arguments, Range results, double step) {
  Table table = tabulate(function, arguments, results, step / 16);
  llvm::ArrayRef<int16_t> knots = table.knots.values<int16_t>();
  auto stored = [&](double value) { return std::clamp(value, results.low, results.high); };
  auto [low, high] = std::ranges::minmax(knots);
  double allowed = std::max(4 * step, (high - low) * table.outputUnit * kFraction / 4000);
  for (int power = -24; power < 48; ++power)
    for (double x : {std::exp2(power / 2.0), -std::exp2(power / 2.0)}) {
      double place = std::clamp<double>(
          (x - table.inputCentre) / table.inputUnit / kFraction + kSegments / 2.0, 0, kSegments);
      int knot = std::min(static_cast<int>(place), kSegments - 1);
      double found =
          std::lerp(knots[knot], knots[knot + 1], place - knot) * table.outputUnit * kFraction +
          table.outputCentre;
      if (x >= arguments.low && x <= arguments.high &&
          std::abs(stored(found) - stored(function(static_cast<float>(x)))) > allowed)
        return true;
    }
  return false;
}

} // namespace dx
