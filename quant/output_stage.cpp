// A stage takes integers to real numbers by a line, applies its function, and goes back to
// integers. Where the function is a clamp and nothing is added, one rescale does it all. Otherwise
// the values pass through a finer working unit, so that they are still rounded only once to speak
// of.
#include "quant/output_stage.h"

#include "quant/table.h"

#include <cmath>

using namespace dx::npu;

namespace dx {
namespace {

constexpr double kLargestOffset = 0x1p30;

/// `integer * gain + bias`, for one channel.
struct Line {
  double gain;
  double bias;
};
using Lines = std::vector<Line>;

int bitsFor(double magnitude) { return std::ilogb(std::max(magnitude, 1.0)) + 1; }

bool overflows(Line line) { return std::abs(line.bias) > std::abs(line.gain) * kLargestOffset; }

Rescale rescaleFor(Line line, double bound) {
  // Beside such a bias a short integer hardly counts, so a larger gain does no harm.
  if (overflows(line))
    line.gain = std::copysign(line.bias / kLargestOffset, line.gain);
  if (line.gain == 0)
    return {0, 0, Rescale::kMaxShift};
  double offset = std::round(line.bias / line.gain);
  // The multiplier is as long as the product has room for.
  int bits = std::min(31, 62 - bitsFor(bound + std::abs(offset)));
  int shift = std::clamp(bits - 1 - std::ilogb(line.gain), 0, Rescale::kMaxShift);
  double largest = std::ldexp(1, bits) - 1;
  double multiplier = std::clamp(std::round(std::ldexp(line.gain, shift)), -largest, largest);
  return {static_cast<int32_t>(offset), static_cast<int32_t>(multiplier), shift};
}

/// Rescales that give each line's value in units of `unit(channel)`.
Tensor rescalesFor(const Lines &lines, double bound, llvm::function_ref<double(int64_t)> unit) {
  Tensor rows(DType::I32, {std::ssize(lines), Rescale::kWords});
  for (auto [c, line] : llvm::enumerate(lines)) {
    double size = unit(static_cast<int64_t>(c));
    rows.data<Rescale>()[c] = rescaleFor({line.gain / size, line.bias / size}, bound);
  }
  bool alike = std::ranges::equal(rows.values<int32_t>().drop_front(Rescale::kWords),
                                  rows.values<int32_t>().drop_back(Rescale::kWords));
  return alike ? rows.slice(0, 0, 1) : rows;
}

/// The real values of `meaning`, through the stage's scale and bias.
Lines linesOf(const Meaning &meaning, const Stage &stage, size_t channels) {
  channels = std::max({channels, meaning.scales.size(), meaning.zeros.size(), stage.scale.size(),
                       stage.bias.size()});
  Lines lines;
  for (int64_t c = 0; std::cmp_less(c, channels); ++c) {
    double gain = meaning.scale(c) * stage.scaleAt(c);
    lines.push_back({gain, stage.biasAt(c) - meaning.zero(c) * gain});
  }
  return lines;
}

class StageQuantizer {
public:
  StageQuantizer(const Stage &stage, const Meaning &input, const std::optional<Meaning> &addend,
                 const Encoding &output)
      : stage_(stage), input_(input), addend_(addend), output_(output),
        addendStage_{.scale = {stage.addendScale}}, finestStep_(*llvm::min_element(output.scales)) {
    std::tie(outputRange_.low, outputRange_.high) = output.range();
    if (addend)
      addendRange_ = rangeThrough(addend->range, addendStage_);
    result_.settings.addAfter = stage.addAfter;
    result_.settings.zeroPoint = llvm::all_equal(output.zeros) ? output.zero(0) : 0;
  }

  IntegerStage run() {
    std::optional<std::pair<float, float>> bounds = stage_.function.asClamp();
    if (!bounds)
      throughTable();
    else if (!addend_ && (output_.isUniform() || saturates(*bounds)))
      directly(*bounds);
    else
      throughWorkingUnit(*bounds);
    if (result_.overflows && bounds && saturates(*bounds) &&
        (!stage_.addAfter || stage_.function.isIdentity()))
      withBiasLast();
    return result_;
  }

private:
  /// Whether saturating the output does the clamp's work, in every channel.
  bool saturates(std::pair<float, float> bounds) const {
    return outputRange_.low >= bounds.first - finestStep_ / 2 &&
           outputRange_.high <= bounds.second + finestStep_ / 2;
  }

  /// One register holds a zero point for all channels. Others are added as a part of the bias.
  double zeroPointBias(int64_t channel) const {
    return static_cast<double>(output_.zero(channel) - result_.settings.zeroPoint) *
           output_.scale(channel);
  }

  void setScale(Lines lines, llvm::function_ref<double(int64_t)> unit) {
    // An offset is a whole number of input steps, which would be too coarse for a stored input.
    int shift = input_.bound < 0x1p17
                    ? std::min(20 - bitsFor(input_.bound), StageSettings::kMaxLeftShift)
                    : 0;
    for (Line &line : lines) {
      line.gain = std::ldexp(line.gain, -shift);
      result_.overflows |= line.gain != 0 && overflows(line);
    }
    result_.settings.leftShift = shift;
    result_.scale = rescalesFor(lines, std::ldexp(input_.bound, shift), unit);
  }

  void setClamp(std::pair<float, float> bounds, double unit) {
    auto inUnits = [&](double bound) {
      return std::llround(std::clamp(bound / unit, -0x1p31, 0x1p31 - 1));
    };
    result_.settings.low = inUnits(bounds.first);
    result_.settings.high = inUnits(bounds.second);
  }

  void setAddendScale(double unit) {
    if (addend_)
      result_.addendScale = rescalesFor(linesOf(*addend_, addendStage_, 1), addend_->bound,
                                        [&](int64_t) { return unit; });
  }

  /// From working values, which stand for `value * unit + centre`, to the output.
  void setOutputScale(double unit, double centre, const Stage &biased = {}) {
    Lines lines;
    for (int64_t c = 0; std::cmp_less(c, std::max(output_.scales.size(), biased.bias.size())); ++c)
      lines.push_back({unit, centre + biased.biasAt(c) + zeroPointBias(c)});
    // A clamped value has 32 bits. An addend after it may bring a few more.
    double added = stage_.addAfter ? addendRange_.magnitude() / unit : 0;
    result_.outputScale =
        rescalesFor(lines, 0x1p31 + added, [&](int64_t c) { return output_.scale(c); });
  }

  void directly(std::pair<float, float> bounds) {
    Lines lines = linesOf(input_, stage_, output_.scales.size());
    for (auto [c, line] : llvm::enumerate(lines))
      line.bias += zeroPointBias(static_cast<int64_t>(c));
    setScale(lines, [&](int64_t c) { return output_.scale(c); });
    if (output_.isUniform())
      setClamp(bounds, output_.scale(0));
  }

  double workingUnit(double bias = 0) const {
    // An addend that the input cannot make up for, such as a mask, only saturates.
    double useful = outputRange_.magnitude() + rangeThrough(input_.range, stage_).magnitude();
    double added =
        stage_.addAfter ? addendRange_.magnitude() : std::min(addendRange_.magnitude(), useful);
    double largest = std::max(outputRange_.magnitude(), added);
    return std::max({finestStep_ / 64,
                     largest * (output_.storage == DType::I32 ? 0x1p-31 : 0x1p-26),
                     bias * 0x1p-26});
  }

  void throughWorkingUnit(std::pair<float, float> bounds) {
    double unit = workingUnit();
    setScale(linesOf(input_, stage_, 1), [&](int64_t) { return unit; });
    setClamp(bounds, unit);
    setAddendScale(unit);
    setOutputScale(unit, 0);
  }

  /// Working units are coarser than a long accumulator's, so an offset in them holds any bias.
  void withBiasLast() {
    auto [low, high] = std::ranges::minmax(stage_.bias);
    double unit = workingUnit(Range{low, high}.magnitude());
    result_ = {.settings = {.addAfter = stage_.addAfter, .zeroPoint = result_.settings.zeroPoint}};
    setScale(linesOf(input_, {.scale = stage_.scale}, 1), [&](int64_t) { return unit; });
    setAddendScale(unit);
    setOutputScale(unit, 0, stage_);
  }

  void throughTable() {
    Range before = stage_.addAfter ? Range() : addendRange_;
    Range after = stage_.addAfter ? addendRange_ : Range();
    Range arguments = rangeThrough(input_.range, stage_);
    // The last rescale's offset must hold each channel's zero point, in the table's unit.
    double bias = 0;
    for (int64_t c = 0; c < std::ssize(output_.zeros); ++c)
      bias = std::max(bias, std::abs(zeroPointBias(c)));
    Table table =
        tabulate(stage_.function, {arguments.low + before.low, arguments.high + before.high},
                 {outputRange_.low - after.high, outputRange_.high - after.low}, finestStep_ / 16,
                 2 * bias / kLargestOffset);
    Lines lines = linesOf(input_, stage_, 1);
    for (Line &line : lines)
      line.bias -= table.inputCentre;
    setScale(lines, [&](int64_t) { return table.inputUnit; });
    result_.table = table.knots;
    setAddendScale(stage_.addAfter ? table.outputUnit : table.inputUnit);
    setOutputScale(table.outputUnit, table.outputCentre);
  }

  const Stage &stage_;
  const Meaning &input_;
  const std::optional<Meaning> &addend_;
  const Encoding &output_;
  Stage addendStage_;
  double finestStep_;
  Range outputRange_;
  Range addendRange_;
  IntegerStage result_;
};

} // namespace

Range rangeThrough(Range range, const Stage &stage) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  Range result{infinity, -infinity};
  for (int64_t c = 0; std::cmp_less(c, std::max(stage.scale.size(), stage.bias.size())); ++c)
    for (double end : {range.low, range.high}) {
      double value = end * stage.scaleAt(c) + stage.biasAt(c);
      result = {std::min(result.low, value), std::max(result.high, value)};
    }
  return result;
}

IntegerStage quantizeStage(const Stage &stage, const Meaning &input,
                           const std::optional<Meaning> &addend, const Encoding &output) {
  // A rescale rounds halves up, so it gives a floor exactly, which a table's slopes could not.
  if (stage.function == call("floor", Formula()) && output.isWhole()) {
    bool isWhole = input.scale(0) == 1 && std::abs(stage.scale[0]) == 1;
    Stage rounding{.scale = stage.scale,
                   .bias = {isWhole ? std::floor(stage.bias[0]) : stage.bias[0] - 0.5F}};
    return StageQuantizer(rounding, input, addend, output).run();
  }
  return StageQuantizer(stage, input, addend, output).run();
}

} // namespace dx
