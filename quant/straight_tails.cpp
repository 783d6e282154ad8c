// SiLU, GELU and hard-swish bend only near zero, and are straight beyond. If one channel goes far,
// few of the table's knots are left for the bend, where other channels may have all their values.
#include "dialects/npu/builder.h"
#include "quant/encodings.h"
#include "quant/measures.h"
#include "quant/output_stage.h"
#include "quant/passes.h"
#include "quant/table.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_SPLITTAILS
#include "quant/passes.h.inc"

namespace {

/// A table must cause this share of the activations' noise at 8 bits to be worth another command.
constexpr double kLeastShare = 0.05;
/// A function is taken for straight where it is off by less than this.
constexpr double kTolerance = 1e-4;
constexpr Range kAny = {-std::numeric_limits<float>::max(), std::numeric_limits<float>::max()};

double roundingNoiseOf(func::FuncOp function) {
  double noise = 0;
  for (PointwiseOp op : function.getOps<PointwiseOp>())
    if (measureOf(op, measure::kExposure) && measureOf(op, measure::kLow))
      noise += (channelMeasure(op, measure::kExposure) *
                (channelMeasure(op, measure::kHigh) - channelMeasure(op, measure::kLow)).square())
                   .sum();
  return noise / (12 * 255 * 255);
}

/// A function that is flat below `bend`, and a line above it.
struct Tail {
  Range bend;
  double slope;
  double intercept;
  /// Of its arguments that count.
  double highest;

  static std::optional<Tail> of(PointwiseOp op) {
    Formula function = op.getFunction();
    double last = function(64);
    double slope = (function(128) - last) / 64;
    if (!(slope > 0) || std::abs(function(96) - last - 32 * slope) > kTolerance ||
        std::abs(function(-32) - function(-128)) > kTolerance)
      return std::nullopt;
    Range bend{changingDomain(function, {-32, 32}, kAny, kTolerance).low,
               changingDomain(function - Formula() * slope, {-32, 32}, kAny, kTolerance).high};
    Range arguments = rangeThrough(withRoom(knownRange(op.getInput())), Stage::of(op));
    return Tail{bend, slope, last - 64 * slope,
                std::min(arguments.high, 64 + (knownRange(op).high - last) / slope)};
  }

  /// The variance of one table's errors, where the function bends most.
  double tableNoise(const Formula &function) const {
    auto spacing = static_cast<float>((highest - bend.low) / (kTableKnots - 1));
    float sag = std::midpoint(function(0), function(spacing)) - function(spacing / 2);
    return sag * sag * 4 / 45 + std::pow(slope * spacing / (1 << kTableFractionBits), 2) / 8;
  }
};

/// The stage's argument is stored, and a second stage adds to it what the bend makes it lack.
void split(PointwiseOp op, const Tail &tail) {
  OpBuilder builder(op);
  GraphBuilder graph(builder, op.getLoc());
  Stage stage = Stage::of(op);
  Formula rest = stage.function - Formula() * tail.slope;
  stage.function = max(Formula(), tail.bend.low);
  Value argument = graph.pin(graph.pointwise(op.getInput(), stage), 16);
  std::vector<Range> ranges;
  ArrayRef<float> highs = rangeOf(op).getHigh();
  for (float high : highs)
    ranges.push_back({tail.bend.low, std::clamp((high - tail.intercept) / tail.slope,
                                                tail.bend.high, tail.highest)});
  setChannelRanges(argument, ranges);
  Value result = graph.pointwise(argument, {.function = rest.of(min(Formula(), tail.bend.high)),
                                            .addend = argument,
                                            .addendScale = static_cast<float>(tail.slope),
                                            .addAfter = true});
  result.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  op.replaceAllUsesWith(result);
  op.erase();
}

struct SplitTails : impl::SplitTailsBase<SplitTails> {
  void runOnOperation() override {
    double least = kLeastShare * roundingNoiseOf(getOperation());
    for (PointwiseOp op : llvm::to_vector(getOperation().getOps<PointwiseOp>())) {
      if (op.getAddend() || op.getFunction().asClamp() || !rangeOf(op) ||
          !measureOf(op, measure::kSensitivity) || least == 0)
        continue;
      std::optional<Tail> tail = Tail::of(op);
      if (tail && tail->highest > 3 * tail->bend.width() + tail->bend.low &&
          tail->tableNoise(op.getFunction()) * channelMeasure(op, measure::kSensitivity).sum() >
              least)
        split(op, *tail);
    }
  }
};

} // namespace
} // namespace dx
