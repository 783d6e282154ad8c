// Pointwise functions of one tensor.
#include "frontend/onnx/ops/shared.h"

#include <numbers>

namespace dx {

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
  // With one slope for all channels, these join into one function.
  mlir::Value negative = node.mul(node.map(node.input(), min(Formula(), 0)), node.input(1));
  return node.add(node.map(node.input(), max(Formula(), 0)), negative);
}

void addActivations(Converters &converters) {
#define DX_FUNCTION(how, type, expression)                                                         \
  converters[type].convert = [](Node &node) -> Results {                                           \
    const Formula x;                                                                               \
    return node.how(node.input(), expression);                                                     \
  }
#define DX_POINTWISE(type, expression) DX_FUNCTION(map, type, expression)
#define DX_STEEP(type, expression) DX_FUNCTION(steep, type, expression)

  for (const char *type :
       {"Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cos", "Cosh", "Sin", "Sinh", "Tan"})
    converters[type].convert =
        [function = call(llvm::StringRef(type).lower(), Formula())](Node &node) -> Results {
      return node.map(node.input(), function);
    };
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

  DX_STEEP("Reciprocal", 1 / x);
  DX_STEEP("Sqrt", call("sqrt", x));
#undef DX_STEEP
#undef DX_POINTWISE
#undef DX_FUNCTION

  converters.insert({{"Clip", {clip}}, {"PRelu", {prelu}}});
}

} // namespace dx
