// Pointwise functions of one tensor.
#include "frontend/onnx/node.h"

#include <numbers>

namespace dx {

static Formula call(const char *function, const Formula &argument) {
  return Formula::call(function, {argument});
}

static Formula leaky(const Formula &x, const Formula &negative) {
  return max(x, 0) + negative.of(min(x, 0));
}

static Formula gelu(const Formula &x, bool approximate) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  Formula curve = approximate ? call("tanh", sqrt2 * inv_sqrtpi * (x + 0.044715 * x * x * x))
                              : call("erf", x / sqrt2);
  return 0.5 * x * (1 + curve);
}

static Results clip(Node &node) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  if (node.version() < 11)
    return node.map(node.input(),
                    clamp(Formula(), node.real("min", -infinity), node.real("max", infinity)));
  mlir::Value result =
      node.has(1) ? node.binary(Combine::Max, node.input(), node.input(1)) : node.input();
  return node.has(2) ? node.binary(Combine::Min, result, node.input(2)) : result;
}

static Results prelu(Node &node) {
  mlir::Value negative = node.mul(node.map(node.input(), min(Formula(), 0)), node.input(1));
  return node.add(node.map(node.input(), max(Formula(), 0)), negative);
}

static Results softmax(Node &node) {
  size_t axis = node.axis();
  if (node.version() >= 13)
    return node.softmax(node.input(), axis);
  // Older opsets take all the axes from this one on together.
  Dims rows(DimsRef(node.shape()).take_front(axis));
  rows.push_back(product(node.shape()) / product(rows));
  return node.reshape(node.softmax(node.reshape(node.input(), rows), axis), node.shape());
}

void addActivations(Converters &converters) {
#define DX_POINTWISE(type, expression)                                                             \
  converters[type] = [](Node &node) -> Results {                                                   \
    const Formula x;                                                                               \
    return node.map(node.input(), expression);                                                     \
  }
  DX_POINTWISE("Abs", call("abs", x));
  DX_POINTWISE("Celu", leaky(x, node.real("alpha") * (call("exp", x / node.real("alpha")) - 1)));
  DX_POINTWISE("Elu", leaky(x, node.real("alpha") * (call("exp", x) - 1)));
  DX_POINTWISE("Erf", call("erf", x));
  DX_POINTWISE("Exp", call("exp", x));
  DX_POINTWISE("Gelu", gelu(x, node.text("approximate") == "tanh"));
  DX_POINTWISE("HardSigmoid", clamp(x * node.real("alpha") + node.real("beta"), 0, 1));
  DX_POINTWISE("HardSwish", x * clamp(x / 6 + 0.5, 0, 1));
  DX_POINTWISE("LeakyRelu", leaky(x, x * node.real("alpha")));
  DX_POINTWISE("Mish", x * call("tanh", call("softplus", x)));
  DX_POINTWISE("Neg", x * -1);
  DX_POINTWISE("Relu", max(x, 0));
  DX_POINTWISE("Selu", node.real("gamma") * leaky(x, node.real("alpha") * (call("exp", x) - 1)));
  DX_POINTWISE("Sigmoid", call("sigmoid", x));
  DX_POINTWISE("Softplus", call("softplus", x));
  DX_POINTWISE("Softsign", x / (1 + call("abs", x)));
  DX_POINTWISE("Swish", x * call("sigmoid", x * node.real("alpha")));
  DX_POINTWISE("Tanh", call("tanh", x));
#undef DX_POINTWISE
  converters["Clip"] = clip;
  converters["PRelu"] = prelu;
  converters["Softmax"] = softmax;
}

} // namespace dx
