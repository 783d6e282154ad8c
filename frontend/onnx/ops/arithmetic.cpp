// Elementwise arithmetic.
#include "frontend/onnx/ops/shared.h"

#include <cmath>

using mlir::Value;

namespace dx {

static Value combineAll(Node &node, Combine combine) {
  Value result = node.input();
  for (size_t i = 1; i < node.inputCount(); ++i)
    result = node.binary(combine, result, node.input(i));
  return result;
}

static auto elementwise(Combine combine) {
  return [combine](Node &node) -> Results { return combineAll(node, combine); };
}

static Results mean(Node &node) {
  return node.map(combineAll(node, Combine::Add),
                  Formula() / static_cast<double>(node.inputCount()));
}

static Results division(Node &node) {
  Value dividend = node.input(0);
  Value divisor = node.input(1);
  if (auto sum = SumOfExponentials::of(divisor);
      sum && sum->terms.getResult() == dividend && sum->axes.size() == 1 &&
      node.shape(1) == replaced(node.shape(), sum->axes[0], 1))
    return node.softmax(sum->terms.getInput(), sum->axes[0]);
  return node.mul(dividend, node.steep(divisor, 1 / Formula()));
}

Value power(Node &node, Value base, float exponent) {
  const Formula x;
  if (exponent == 1)
    return base;
  // As a product, so that the norms that are spelt with it are recognised.
  if (exponent == 2)
    return node.mul(base, base);
  if (exponent == 3)
    return node.map(base, x * x * x);
  Formula function = exponent == 0.5F ? call("sqrt", x) : Formula::call("pow", {x, exponent});
  return exponent < 1 ? node.steep(base, function) : node.map(base, function);
}

static Results pow(Node &node) {
  if (node.isKnown(0)) {
    Node::require(*llvm::min_element(node.known(0).toVector<float>()) > 0,
                  "its base is not positive");
    Value logarithms = node.map(node.input(0), call("log", Formula()));
    return node.map(node.mul(node.widen(node.input(1), 16), logarithms), call("exp", Formula()));
  }
  std::vector<float> exponents = node.known(1).toVector<float>();
  Node::require(!exponents.empty() && llvm::all_equal(exponents), "its exponents differ");
  return node.broadcast(power(node, node.input(), exponents[0]),
                        npu::broadcastShape(node.shape(0), node.shape(1)));
}

void addArithmetic(Converters &converters) {
  converters.insert({
      {"Add", {elementwise(Combine::Add)}},
      {"Div", {division}},
      {"Max", {elementwise(Combine::Max)}},
      {"Mean", {mean}},
      {"Min", {elementwise(Combine::Min)}},
      {"Mul", {elementwise(Combine::Mul)}},
      {"Pow", {pow, Gives::Reals, "One constant exponent, or a constant positive base"}},
      {"Sub", {elementwise(Combine::Sub)}},
      {"Sum", {elementwise(Combine::Add)}},
  });
}

} // namespace dx
