// Interval arithmetic, from the encodings that a quantized model fixes to the tensors between them.
#include "quant/output_stage.h"
#include "quant/passes.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_BOUNDRANGES
#include "quant/passes.h.inc"

namespace {

/// A bound leaves this many bits of a value's encoding in use, at least.
constexpr int kUsedBits = 10;
/// How far below its largest argument a steep function is followed.
constexpr double kDeepest = 0x1p-20;

struct Bound {
  Range range;
  /// About how many bits the values stay below it.
  int slack = 0;
};

Range operator+(Range a, Range b) { return {a.low + b.low, a.high + b.high}; }

Range operator*(Range a, Range b) {
  auto [low, high] = std::minmax({a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high});
  return {low, high};
}

Range operator*(Range range, double factor) { return range * Range{factor, factor}; }

/// Of the weighted sums that the rows of a constant give.
Range weighted(Range input, Value constant) {
  Tensor weights = constantOf(constant);
  Range result;
  for (int64_t row = 0; row < weights.size(0); ++row) {
    Range sum;
    for (float weight : weights.slice(0, row, 1).values<float>())
      sum = sum + input.with({}) * weight;
    result = result.with(sum);
  }
  return result;
}

Range mapped(Range arguments, const Formula &function) {
  constexpr int steps = 4096;
  std::vector<float> values = {static_cast<float>(std::clamp(0.0, arguments.low, arguments.high))};
  for (int i = 0; i <= steps; ++i)
    values.push_back(
        static_cast<float>(std::lerp(arguments.low, arguments.high, double{1} * i / steps)));
  function.apply(values);
  return extremesOf(Tensor::of<float>(values));
}

bool isSteep(Operation *op) {
  auto stage = dyn_cast<PointwiseOp>(op);
  return stage && !stage.getFunction().asClamp() && bitsOf(originOf(stage.getInput())) == 32;
}

Range throughStage(PointwiseOp op, ArrayRef<Range> in) {
  Stage stage = Stage::of(op);
  Range added = stage.addend ? in[1] * stage.addendScale : Range();
  Range input = isSteep(op) && in[0].low >= 0
                    ? Range{std::max(in[0].low, in[0].high * kDeepest), in[0].high}
                    : in[0];
  Range arguments = rangeThrough(input, stage);
  return stage.addAfter ? mapped(arguments, stage.function) + added
                        : mapped(arguments + added, stage.function);
}

Range rangeAfter(Operation *op, ArrayRef<Range> in) {
  auto ofAll = [](ArrayRef<Range> parts) {
    return std::accumulate(parts.begin(), parts.end(), parts[0], std::mem_fn(&Range::with));
  };
  if (onlyPicks(op))
    return in[0];
  return llvm::TypeSwitch<Operation *, Range>(op)
      .Case<ConvOp, ResizeOp>([&](auto sum) { return weighted(in[0], sum.getWeights()); })
      .Case([&](MatMulOp sum) {
        return in[0] * in[1] * static_cast<double>(channelsOf(sum.getLhs()));
      })
      .Case(
          [&](PoolOp sum) { return in[0].with({}) * static_cast<double>(sum.getWindow().taps()); })
      .Case([&](ReduceOp sum) {
        return (sum.getCombine() == Combine::Add ? in[0] : Range{0, 1}) *
               static_cast<double>(sum.getCount());
      })
      .Case([&](BinaryOp binary) {
        if (binary.getCombine() != Combine::Mul)
          return ofAll(in);
        Range products = in[0] * in[1];
        return binary.getLhs() == binary.getRhs() ? Range{0, products.high} : products;
      })
      .Case([&](PointwiseOp stage) { return throughStage(stage, in); })
      .Case([&](SelectOp) { return ofAll(in.drop_front()); })
      .Case<ConcatOp, FilterOp>([&](auto) { return ofAll(in); })
      .Default(Range{NAN, NAN});
}

/// The slack that an op adds to that of its operands. Terms of a sum cancel, and a function that
/// grows fast is mostly far below its largest value.
int slackOf(Operation *op, Range argument, Range result) {
  if (isa<ConvOp, MatMulOp>(op))
    return 5;
  auto stage = dyn_cast<PointwiseOp>(op);
  if (!stage || stage.getFunction().asClamp())
    return 0;
  double growth =
      result.magnitude() / std::max(1.0, rangeThrough(argument, Stage::of(stage)).magnitude());
  return isSteep(op) ? 12 : std::max(0, std::ilogb(std::max(growth, 1.0)));
}

/// Nothing if it is unbounded, or may hold a mask.
std::optional<Bound> boundOf(Value value, const DenseMap<Value, Bound> &bounds) {
  std::optional<Encoding> fixed = fixedEncodingOf(value);
  if (rangeOf(value) || (fixed && fixed->storage != DType::I32))
    return Bound{knownRange(value)};
  if (comesFromHost(value))
    return std::nullopt;
  Operation *op = value.getDefiningOp();
  if (auto binary = dyn_cast<BinaryOp>(op); binary && isComparison(binary.getCombine()))
    return Bound{{0, 1}};
  SmallVector<Range> operands;
  int slack = 0;
  for (Value operand : op->getOperands().take_front(onlyPicks(op) ? 1 : op->getNumOperands())) {
    if (!bounds.contains(operand))
      return std::nullopt;
    operands.push_back(bounds.at(operand).range);
    slack = std::max(slack, bounds.at(operand).slack);
  }
  Range range = isa<ConstantOp>(op) ? knownRange(value) : rangeAfter(op, operands);
  bool mayBeMask = range.low < kMasked && range.high < -kMasked && !isAccumulator(value);
  if (!std::isfinite(static_cast<float>(range.width())) || mayBeMask)
    return std::nullopt;
  return Bound{range, operands.empty() ? 0 : slack + slackOf(op, operands[0], range)};
}

struct BoundRanges : impl::BoundRangesBase<BoundRanges> {
  using BoundRangesBase::BoundRangesBase;

  bool isOfUse(Value value, Bound bound) const {
    if (!choosesEncoding(value) || fixedEncodingOf(value))
      return true;
    return bound.slack <= (loose ? (bitsOf(value) == 32 ? 26 : 16) - kUsedBits : 0);
  }

  void runOnOperation() override {
    if (!getOperation()->hasAttr(kQuantized))
      return;
    DenseMap<Value, Bound> bounds;
    for (Value value : valuesOf(getOperation())) {
      std::optional<Bound> bound = boundOf(value, bounds);
      if (!bound || !isOfUse(value, *bound))
        continue;
      bounds[value] = *bound;
      if (choosesEncoding(value) || (isAccumulator(value) && (loose || bound->slack == 0)))
        setRange(value, bound->range.low, bound->range.high);
      if (choosesEncoding(value) && !isPinned(value))
        setBits(value, 16);
    }
  }
};

} // namespace
} // namespace dx
