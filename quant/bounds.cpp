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

struct Bound {
  Range range;
  /// It comes from a matrix product, whose sums stay far below their bound.
  bool loose = false;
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

Range throughStage(const Stage &stage, ArrayRef<Range> in) {
  Range added = stage.addend ? in[1] * stage.addendScale : Range();
  Range arguments = rangeThrough(in[0], stage);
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
          return isComparison(binary.getCombine()) ? Range{0, 1} : ofAll(in);
        Range products = in[0] * in[1];
        return binary.getLhs() == binary.getRhs() ? Range{0, products.high} : products;
      })
      .Case([&](PointwiseOp stage) { return throughStage(Stage::of(stage), in); })
      .Case([&](SelectOp) { return ofAll(in.drop_front()); })
      .Case<ConcatOp, FilterOp>([&](auto) { return ofAll(in); })
      .Default(Range{NAN, NAN});
}

/// Nothing if it is unbounded, or too loose to be of use.
std::optional<Bound> boundOf(Value value, const DenseMap<Value, Bound> &bounds) {
  std::optional<Encoding> fixed = fixedEncodingOf(value);
  if (RangeAttr range = rangeOf(value))
    return Bound{{range.getLow()[0], range.getHigh()[0]}};
  if (fixed && (fixed->storage != DType::I32 || comesFromHost(value)))
    return Bound{extremesOf(*fixed)};
  if (Tensor constant = constantOf(value))
    return Bound{extremesOf(constant)};
  if (comesFromHost(value))
    return std::nullopt;
  Operation *op = value.getDefiningOp();
  SmallVector<Range> operands;
  bool loose = false;
  for (Value operand : op->getOperands()) {
    operands.push_back(bounds.at(operand).range);
    loose |= bounds.at(operand).loose;
  }
  Range range = rangeAfter(op, operands);
  bool isProduct = isa<ConvOp, MatMulOp>(op);
  if (!std::isfinite(static_cast<float>(range.width())) || (loose && isProduct))
    return std::nullopt;
  return Bound{range, loose || isProduct};
}

struct BoundRanges : impl::BoundRangesBase<BoundRanges> {
  void runOnOperation() override {
    if (!getOperation()->hasAttr(kQuantized))
      return;
    DenseMap<Value, Bound> bounds;
    SmallVector<Value> values = valuesOf(getOperation());
    for (Value value : values) {
      std::optional<Bound> bound = boundOf(value, bounds);
      if (!bound)
        return;
      bounds[value] = *bound;
    }
    for (Value value : values) {
      if (choosesEncoding(value) || isAccumulator(value))
        setRange(value, bounds[value].range.low, bounds[value].range.high);
      if (choosesEncoding(value) && !isPinned(value))
        setBits(value, 16);
    }
  }
};

} // namespace
} // namespace dx
