// How each op of `npu` is quantized.
#include "dialects/npu/models.h"
#include "dialects/npu/shuffles.h"
#include "quant/passes.h"
#include "quant/quantizer.h"
#include "quant/weights.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

/// The distance between an encoding's lowest and highest integers.
double spanOf(const Encoding &encoding) {
  return static_cast<double>(highestOf(encoding.storage) - lowestOf(encoding.storage));
}

/// The most that the magnitudes of one filter add up to.
double largestSumOf(const Weights &weights) {
  int64_t depth = weights.integers.size() / weights.integers.size(0);
  return withType(weights.integers.type(), [&]<class T>(T) {
    auto filters =
        Eigen::ArrayXX<T>::Map(weights.integers.data<T>(), depth, weights.integers.size(0));
    return (filters.template cast<double>() - weights.encoding.zero(0))
        .abs()
        .colwise()
        .sum()
        .maxCoeff();
  });
}

void quantize(ConvOp op, Quantizer &quantizer) {
  Encoding input = quantizer.stored(op.getInputMutable(), 8);
  if (input.storage == DType::I32)
    input = quantizer.storedNarrowly(op.getInputMutable());
  std::optional<Weights> attached = Weights::attachedTo(op);
  Weights::detachFrom(op);
  // Weights that were rounded for some ratios of scales need those very ratios.
  if (attached && (!attached->input.isUniform() || !input.isUniform()))
    quantizer.storeAs(op.getInputMutable(), input = attached->input);
  Weights weights = attached ? *attached : nearestWeights(op, input);
  op.getWeightsMutable().assign(quantizer.constant(
      weights.integers, weights.encoding.type(op.getContext(), weights.integers.shape(), 0)));
  Meaning sums{.scales = weights.encoding.scales, .bound = largestSumOf(weights) * spanOf(input)};
  double inputScale = *llvm::max_element(input.scales);
  for (double &scale : sums.scales)
    scale *= inputScale;
  quantizer.setAccumulator(op, sums, bytesOf(input.storage) + bytesOf(weights.integers.type()) > 2);
}

void quantize(MatMulOp op, Quantizer &quantizer) {
  Encoding lhs = quantizer.storedNarrowly(op.getLhsMutable(), 8);
  Encoding rhs = quantizer.storedNarrowly(op.getRhsMutable(), 8);
  double bound = spanOf(lhs) * spanOf(rhs) * static_cast<double>(channelsOf(op.getLhs()));
  quantizer.setAccumulator(op, {.scales = {lhs.scale(0) * rhs.scale(0)}, .bound = bound},
                           bytesOf(lhs.storage) + bytesOf(rhs.storage) > 2);
}

/// The result of a pool or a reduction, each of whose elements combines `count` stored values.
void setFolded(Quantizer &quantizer, Value result, Value input, int64_t count) {
  if (!isAccumulator(result))
    return quantizer.setEncoding(result, Encoding::of(input));
  Meaning sums = quantizer.meaningOf(input);
  for (double &zero : sums.zeros)
    zero *= static_cast<double>(count);
  sums.bound *= static_cast<double>(count);
  quantizer.setAccumulator(result, sums, sums.bound >= 0x1p31);
}

void quantize(PoolOp op, Quantizer &quantizer) {
  quantizer.stored(op.getInputMutable());
  setFolded(quantizer, op, op.getInput(), op.getWindow().taps());
}

void quantize(ReduceOp op, Quantizer &quantizer) {
  if (channelsOf(op) == channelsOf(op.getInput()))
    quantizer.stored(op.getInputMutable());
  else
    quantizer.storedUniformly(op.getInputMutable());
  if (op.getCombine() == Combine::ArgMax)
    quantizer.setAccumulator(op, {.scales = {1}, .bound = static_cast<double>(op.getCount())},
                             false);
  else
    setFolded(quantizer, op, op.getInput(), op.getCount());
}

void quantize(ResizeOp op, Quantizer &quantizer) {
  constexpr double one = 1 << 14;
  if (quantizer.stored(op.getInputMutable()).storage == DType::I32)
    quantizer.storedNarrowly(op.getInputMutable());
  Tensor weights = constantOf(op.getWeights());
  Tensor integers(DType::I16, weights.shape());
  double largest = 0;
  for (int64_t row = 0; row < weights.size(0); ++row) {
    // Rounding the running sum, and not each weight, leaves every row a total of exactly one.
    double sum = 0;
    double magnitude = 0;
    for (auto [weight, integer] : llvm::zip(weights.slice(0, row, 1).values<float>(),
                                            integers.slice(0, row, 1).values<int16_t>())) {
      double before = std::round(std::exchange(sum, sum + weight * one));
      integer = static_cast<int16_t>(std::round(sum) - before);
      magnitude += std::abs(integer);
    }
    largest = std::max(largest, magnitude);
  }
  op.getWeightsMutable().assign(quantizer.constant(
      integers, Encoding{DType::I16, {1 / one}, {0}}.type(op.getContext(), weights.shape())));
  Meaning sums = quantizer.meaningOf(op.getInput());
  for (auto [scale, zero] : llvm::zip(sums.scales, sums.zeros))
    std::tie(scale, zero) = std::pair(scale / one, zero * one);
  sums.bound *= largest;
  quantizer.setAccumulator(op, sums, sums.bound >= 0x1p31);
}

bool holdsWholeNumbers(Value value) {
  return isFloat(value) ? isWhole(constantOf(value)) : Encoding::of(value).isWhole();
}

/// Gives both operands one scale, so fine that rounding to it hardly ever decides.
void storeForComparison(BinaryOp op, Quantizer &quantizer) {
  if (llvm::all_of(op.getOperands(), holdsWholeNumbers)) {
    for (OpOperand &side : op->getOpOperands())
      quantizer.stored(side);
    return;
  }
  // Constants have no say, as they may be as large as a mask. Saturated, they still compare right.
  Encoding shared{DType::I32, {0}, {0}};
  for (Value side : llvm::make_filter_range(op.getOperands(), isQuantized)) {
    Encoding own = Encoding::of(side);
    if (own.storage != DType::I32 || own.isWhole())
      own = encodingFor(quantizer.meaningOf(side).range, 32);
    shared.scales[0] = std::max(shared.scales[0], *llvm::max_element(own.scales));
  }
  for (OpOperand &side : op->getOpOperands())
    quantizer.storeAs(side, shared);
}

void quantize(BinaryOp op, Quantizer &quantizer) {
  if (isComparison(op.getCombine())) {
    storeForComparison(op, quantizer);
    return quantizer.setAccumulator(op, {.scales = {1}, .bound = 1}, false);
  }
  // A product passes its factors' scales on, but a command has one zero point for each.
  auto stored = [&](OpOperand &side) {
    Encoding own = quantizer.stored(side);
    return op.getCombine() == Combine::Mul && llvm::all_equal(own.zeros)
               ? own
               : quantizer.storedUniformly(side);
  };
  Encoding lhs = stored(op.getLhsMutable());
  Encoding rhs = stored(op.getRhsMutable());
  // An accumulator has 48 bits. Of two wide operands, a factor that is broadcast needs its own
  // more.
  if (op.getCombine() == Combine::Mul && lhs.storage == DType::I32 && rhs.storage == DType::I32) {
    bool onLeft = product(shapeOf(op.getLhs())) >= product(shapeOf(op.getRhs()));
    (onLeft ? lhs : rhs) = quantizer.storedNarrowly(op->getOpOperand(onLeft ? 0 : 1));
  }
  Meaning result{.bound = spanOf(lhs) * spanOf(rhs)};
  for (int64_t c = 0; c < std::max(std::ssize(lhs.scales), std::ssize(rhs.scales)); ++c)
    result.scales.push_back(lhs.scale(c) * rhs.scale(c));
  if (op.getCombine() != Combine::Mul) {
    // The others need one scale, and 16 bits hold both operands with little loss.
    Range both =
        quantizer.meaningOf(op.getLhs()).range.with(quantizer.meaningOf(op.getRhs()).range);
    Encoding shared = lhs.matches(rhs) ? lhs : encodingFor(both, 16);
    quantizer.storeAs(op.getLhsMutable(), shared);
    quantizer.storeAs(op.getRhsMutable(), shared);
    result = {.scales = shared.scales, .bound = 2 * spanOf(shared)};
  }
  quantizer.setAccumulator(op, result, result.bound >= 0x1p31);
}

void quantize(PointwiseOp op, Quantizer &quantizer) {
  for (OpOperand &operand : op->getOpOperands())
    if (operand.getOperandNumber() > 0 || !isAccumulator(operand.get()))
      quantizer.stored(operand);
  Value result = quantizer.rescale(op->getOperand(0), Stage::of(op), quantizer.chooseEncoding(op));
  result.getDefiningOp()->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  op->replaceAllUsesWith(ValueRange(result));
  op->erase();
}

template <class Op>
  requires(Op::template hasTrait<ViewOp::Trait>())
void quantize(Op op, Quantizer &quantizer) {
  Encoding encoding = quantizer.stored(op.getInputMutable());
  if (std::optional<Shuffle> shuffle = Shuffle::around(op))
    if (Encoding whole = Encoding::of(shuffle->input); !whole.isUniform())
      return quantizer.setEncoding(op, shuffle->result == op.getResult()
                                           ? whole.pick(shuffle->channels)
                                           : Encoding{whole.storage, {1}, {0}});
  std::optional<Dims> channels = encoding.isUniform() ? std::nullopt : sourceChannels(op);
  quantizer.setEncoding(op, channels ? encoding.pick(*channels)
                                     : quantizer.storedUniformly(op.getInputMutable()));
}

/// The encoding of a result that is made of these parts: one that changes none of them, if there
/// is one.
Encoding encodingOfParts(Value result, ValueRange parts, Quantizer &quantizer) {
  auto computed = llvm::make_filter_range(parts, isQuantized);
  bool whole = llvm::all_of(parts, holdsWholeNumbers);
  if (fixedEncodingOf(result))
    return annotatedEncoding(result);
  bool isByChannel = rangeOf(result) && rangeOf(result).getLow().size() > 1;
  if (!isByChannel && !computed.empty() && Encoding::of(*computed.begin()).isUniform()) {
    Encoding first = Encoding::of(*computed.begin());
    auto isHeld = [range = first.range()](float x) {
      return x >= range.first && x <= range.second;
    };
    auto fits = [&](Value part) {
      return isFloat(part) ? llvm::all_of(constantOf(part).values<float>(), isHeld)
                           : getElementTypeOrSelf(part) == getElementTypeOrSelf(*computed.begin());
    };
    if (llvm::all_of(parts, fits) && whole == first.isWhole())
      return first;
  }
  if (!whole)
    return quantizer.chooseEncoding(result);
  Range range;
  for (Value part : parts)
    range =
        range.with(isFloat(part) ? extremesOf(constantOf(part)) : extremesOf(Encoding::of(part)));
  return Encoding::whole(std::llround(range.low), std::llround(range.high));
}

void quantize(ConcatOp op, Quantizer &quantizer) {
  Encoding encoding = encodingOfParts(op, op.getParts(), quantizer);
  for (auto [part, box] : llvm::zip(op->getOpOperands(), op.getBoxes()))
    quantizer.storeAs(part, encoding.slice(box));
  quantizer.setEncoding(op, encoding);
}

void quantize(SelectOp op, Quantizer &quantizer) {
  quantizer.storeAs(op.getConditionMutable(), Encoding::whole(0, 1));
  Encoding encoding = encodingOfParts(op, op.getOperands().drop_front(), quantizer);
  if (!encoding.isUniform())
    encoding = annotatedEncoding(op);
  quantizer.storeAs(op.getOnTrueMutable(), encoding);
  quantizer.storeAs(op.getOnFalseMutable(), encoding);
  quantizer.setEncoding(op, encoding);
}

void quantize(GatherOp op, Quantizer &quantizer) {
  quantizer.storeAs(op.getIndicesMutable(), Encoding::whole());
  quantizer.setEncoding(op, quantizer.stored(op.getInputMutable()));
}

void quantize(FilterOp op, Quantizer &quantizer) {
  quantizer.storeAs(op.getInputMutable(), Encoding::whole());
  quantizer.setEncoding(op, Encoding::whole());
}

void quantize(HostOp op, Quantizer &quantizer) {
  quantizer.storeForHost(op);
  for (Value result : op.getOutputs())
    if (!isOnHost(result.getType()))
      quantizer.setEncoding(result, annotatedEncoding(result));
}

template <class Op>
struct Model : Quantizable::ExternalModel<Model<Op>, Op> {
  void quantize(Operation *op, Quantizer &quantizer) const {
    dx::quantize(cast<Op>(op), quantizer);
  }
};

} // namespace

void registerQuantization(DialectRegistry &registry) {
  attachModels<Model, BinaryOp, BroadcastOp, ConcatOp, ConvOp, FilterOp, GatherOp, HostOp, MatMulOp,
               PointwiseOp, PoolOp, ReduceOp, ReshapeOp, ResizeOp, SelectOp, SliceOp, TransposeOp>(
      registry);
}

} // namespace dx
