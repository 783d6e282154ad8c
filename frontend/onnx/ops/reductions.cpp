#include "frontend/onnx/ops/shared.h"

using mlir::Value;

namespace dx {

/// This many values of 32 bits fill half of the smallest built-in SRAM.
static constexpr int64_t kLongestArgMax = 8192;

static double countOver(Value input, DimsRef axes) {
  return static_cast<double>(product(permuted(npu::shapeOf(input), axes)));
}

Value meanOver(Node &node, Value input, DimsRef axes) {
  return node.map(node.reduce(Combine::Add, input, axes), Formula() / countOver(input, axes));
}

Value powersToAdd(Node &node, Value input, float exponent) {
  Value magnitudes = exponent == 2 ? input : node.map(input, call("abs", Formula()));
  if (exponent == 1)
    return node.widen(magnitudes, 16);
  // A table's 16 bits would lose the small terms, which a root brings back. A square has 32.
  Value roots = node.widen(power(node, magnitudes, exponent / 2), 16);
  return node.widen(node.mul(roots, roots), 32);
}

Value logSumExp(Node &node, Value input, DimsRef axes) {
  Value values = node.widen(input, 16);
  Value largest = node.reduce(Combine::Max, values, axes);
  Value terms =
      node.pin(node.map(node.sub(values, largest), call("exp", min(Formula(), 0))), 16, {{0, 1}});
  Value logarithm =
      node.steep(node.reduce(Combine::Add, terms, axes), call("log", max(Formula(), 1)));
  return node.add(node.widen(logarithm, 16), largest);
}

Value argMax(Node &node, Value input, size_t axis) {
  Value values = node.widen(input, 16);
  int64_t length = npu::shapeOf(input)[axis];
  auto along = static_cast<int64_t>(axis);
  npu::Encoding encoding = npu::Encoding::whole(0, length - 1);
  if (length <= kLongestArgMax)
    return node.encode(node.reduce(Combine::ArgMax, values, along), encoding);
  // One command could not hold the axis, but minima and maxima can be taken in pieces.
  Value isLargest =
      node.encode(node.binary(Combine::Equal, values, node.reduce(Combine::Max, values, along)),
                  npu::Encoding::whole(0, 1));
  Value positions = node.tabulated(replaced(Dims(npu::shapeOf(input).size(), 1), axis, length),
                                   [&](DimsRef at) { return at[axis]; });
  return node.reduce(Combine::Min,
                     node.select(isLargest, positions, node.scalar(static_cast<float>(length))),
                     along);
}

using Reduction = std::function<Value(Node &, Value, DimsRef)>;

static Reduction by(Combine combine) {
  return [combine](Node &node, Value input, DimsRef axes) {
    return node.reduce(combine, input, axes);
  };
}

static Reduction ofPowers(float exponent, float root) {
  return [=](Node &node, Value input, DimsRef axes) {
    return power(node, node.reduce(Combine::Add, powersToAdd(node, input, exponent), axes),
                 1 / root);
  };
}

std::optional<SumOfExponentials> SumOfExponentials::of(Value input) {
  auto reshape = input.getDefiningOp<npu::ReshapeOp>();
  auto sum = (reshape ? reshape.getInput() : input).getDefiningOp<npu::ReduceOp>();
  auto terms = sum && sum.getCombine() == Combine::Add
                   ? sum.getInput().getDefiningOp<npu::PointwiseOp>()
                   : nullptr;
  if (!terms || terms.getFunction() != call("exp", Formula()))
    return std::nullopt;
  return SumOfExponentials{terms, sum.getAxes()};
}

Value logSoftmax(Node &node, Value input, size_t axis) {
  Value logits = node.widen(input, 16);
  return node.sub(logits, node.widen(logSumExp(node, logits, static_cast<int64_t>(axis)), 32));
}

/// Of exponentials it is taken in the stable way, as no integers span their range.
static Value logarithm(Node &node, Value input) {
  if (auto softmax = input.getDefiningOp<npu::SoftmaxOp>())
    return logSoftmax(node, softmax.getInput(), softmax.getAxis());
  auto guard = input.getDefiningOp<npu::BinaryOp>();
  if (guard && guard.getCombine() == Combine::Add && guard.getLhs().getDefiningOp<npu::SoftmaxOp>())
    if (Tensor epsilon = npu::constantOf(guard.getRhs()); epsilon && epsilon.size() == 1)
      return node.map(node.widen(logarithm(node, guard.getLhs()), 16),
                      call("log", call("exp", Formula()) + *epsilon.data<float>()));
  if (auto sum = SumOfExponentials::of(input))
    return node.reshape(logSumExp(node, sum->terms.getInput(), sum->axes), npu::shapeOf(input));
  return node.steep(input, call("log", Formula()));
}

static Results log(Node &node) { return logarithm(node, node.input()); }

static Value logSum(Node &node, Value input, DimsRef axes) {
  return logarithm(node, node.reduce(Combine::Add, input, axes));
}

/// Multiplies one half by the other, until one entry is left.
static Value productOver(Node &node, Value input, DimsRef axes) {
  for (int64_t axis : axes)
    for (int64_t length = npu::shapeOf(input)[axis]; length > 1; length = ceilDiv(length, 2)) {
      input = node.widen(input, 16);
      Value first = node.slice(input, axis, 0, length / 2);
      llvm::SmallVector<Value> parts = {
          node.mul(first, node.slice(input, axis, length / 2, length / 2))};
      if (length % 2 != 0)
        parts.push_back(node.slice(input, axis, length - 1, 1));
      input = node.concat(parts, axis);
    }
  return input;
}

static Value withoutAxes(Node &node, Value result, DimsRef axes) {
  Dims shape;
  for (auto [axis, size] : llvm::enumerate(npu::shapeOf(result)))
    if (node.integer("keepdims") != 0 || !llvm::is_contained(axes, static_cast<int64_t>(axis)))
      shape.push_back(size);
  return node.reshape(result, shape);
}

static auto alongAxes(const Reduction &reduction) {
  return [reduction](Node &node) -> Results {
    Dims axes = node.integers("axes", 1);
    if (!axes.empty() || node.integer("noop_with_empty_axes") == 0)
      axes = node.axesIn(axes);
    return withoutAxes(node, reduction(node, node.input(), axes), axes);
  };
}

static auto overImage(const Reduction &reduction) {
  return [reduction](Node &node) -> Results {
    Node::require(node.rank() > 2, "its input has no spatial axis");
    return reduction(node, node.input(), DimsRef(identityOrder(node.rank())).drop_front(2));
  };
}

static Results globalLpPool(Node &node) {
  auto p = static_cast<float>(node.integer("p"));
  return overImage(ofPowers(p, p))(node);
}

/// The position of the largest value of `sign * input`.
static auto positionOfLargest(float sign) {
  return [sign](Node &node) -> Results {
    size_t axis = node.axis();
    int64_t length = node.shape()[axis];
    Value values = node.input();
    if (sign < 0)
      values = isReal(node.type()) ? node.map(node.widen(values, 16), Formula() * sign)
                                   : node.encode(values, npu::Encoding::whole(), {.scale = {sign}});
    if (node.integer("select_last_index") == 0)
      return withoutAxes(node, argMax(node, values, axis), static_cast<int64_t>(axis));
    Value reversed =
        take(node, node.widen(values, 16), axis, Dims(llvm::reverse(identityOrder(length))));
    Value positions = node.encode(argMax(node, reversed, axis), npu::Encoding::whole(0, length - 1),
                                  {.scale = {-1}, .bias = {static_cast<float>(length - 1)}});
    return withoutAxes(node, positions, static_cast<int64_t>(axis));
  };
}

static Results cumulativeSum(Node &node) {
  size_t axis = Node::axisIn(static_cast<int64_t>(node.knownScalar(1, 0)), node.rank());
  int64_t sign = node.integer("reverse") != 0 ? -1 : 1;
  int64_t gap = node.integer("exclusive");
  return partialSums(node, node.input(), axis,
                     [&](int64_t i, int64_t j) { return sign * (i - j) >= gap; });
}

void addReductions(Converters &converters) {
  auto reduce = [](const Reduction &reduction, Gives gives = Gives::Reals) {
    return Converter{alongAxes(reduction), gives, "Constant axes"};
  };
  converters.insert({
      {"ArgMax", {positionOfLargest(1), Gives::AnyType}},
      {"ArgMin", {positionOfLargest(-1), Gives::AnyType}},
      {"CumSum", {cumulativeSum, Gives::Reals, "Constant axis, of at most 4,096 entries"}},
      {"GlobalAveragePool", {overImage(meanOver)}},
      {"GlobalLpPool", {globalLpPool}},
      {"GlobalMaxPool", {overImage(by(Combine::Max))}},
      {"Log", {log}},
      {"ReduceL1", reduce(ofPowers(1, 1))},
      {"ReduceL2", reduce(ofPowers(2, 2))},
      {"ReduceLogSum", reduce(logSum)},
      {"ReduceLogSumExp", reduce(logSumExp)},
      {"ReduceMax", reduce(by(Combine::Max), Gives::AnyType)},
      {"ReduceMean", reduce(meanOver)},
      {"ReduceMin", reduce(by(Combine::Min), Gives::AnyType)},
      {"ReduceProd", reduce(productOver)},
      {"ReduceSum", reduce(by(Combine::Add))},
      {"ReduceSumSquare", reduce(ofPowers(2, 1))},
  });
}

} // namespace dx
