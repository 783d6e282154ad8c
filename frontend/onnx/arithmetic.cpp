// Elementwise arithmetic, reductions and norms.
#include "frontend/onnx/node.h"

#include <cmath>

using mlir::Value;

namespace dx {

static auto elementwise(Combine combine) {
  return [combine](Node &node) -> Results {
    Value result = node.input();
    for (size_t i = 1; i < node.inputCount(); ++i)
      result = node.binary(combine, result, node.input(i));
    return result;
  };
}

static Results division(Node &node) {
  Tensor inverse = node.known(1).cast(DType::F32).clone();
  (1 / Formula()).apply(inverse.values<float>());
  return node.mul(node.input(), node.constant(inverse));
}

static Value meanOver(Node &node, Value input, DimsRef axes) {
  Value sum = node.reduce(Combine::Add, input, axes);
  int64_t count = product(npu::shapeOf(input)) / product(npu::shapeOf(sum));
  return node.map(sum, Formula() / static_cast<double>(count));
}

using Reduction = std::function<Value(Node &, Value, DimsRef)>;

static Reduction by(Combine combine) {
  return [combine](Node &node, Value input, DimsRef axes) {
    return node.reduce(combine, input, axes);
  };
}

static auto alongAxes(const Reduction &reduction) {
  return [reduction](Node &node) -> Results {
    Dims axes = node.integers("axes", 1);
    if (axes.empty() && node.integer("noop_with_empty_axes") == 0)
      axes = identityOrder(node.rank());
    for (int64_t &axis : axes)
      axis = static_cast<int64_t>(Node::axisIn(axis, node.rank()));
    Value result = reduction(node, node.input(), axes);
    Dims shape;
    for (auto [axis, size] : llvm::enumerate(npu::shapeOf(result)))
      if (node.integer("keepdims") != 0 || !llvm::is_contained(axes, static_cast<int64_t>(axis)))
        shape.push_back(size);
    return node.reshape(result, shape);
  };
}

static auto overImage(const Reduction &reduction) {
  return [reduction](Node &node) -> Results {
    Node::require(node.rank() > 2, "its input has no spatial axis");
    return reduction(node, node.input(), DimsRef(identityOrder(node.rank())).drop_front(2));
  };
}

static Results batchNormalization(Node &node) {
  Node::require(node.outputCount() == 1 && node.integer("training_mode") == 0,
                "it is in training mode; export the model after calling eval()");
  Dims shape = node.shape(1);
  auto parameter = [&](size_t input) {
    Node::require(node.shape(input) == shape && node.rank() > shape.size(),
                  "its parameters do not match its input");
    return node.known(input).toVector<float>();
  };
  std::vector<float> scale = parameter(1);
  std::vector<float> bias = parameter(2);
  for (auto [s, b, mean, variance] : llvm::zip(scale, bias, parameter(3), parameter(4))) {
    s /= std::sqrt(variance + node.real("epsilon"));
    b -= mean * s;
  }
  shape.resize(node.rank() - 1, 1);
  Value scaled = node.mul(node.input(), node.constant(Tensor::of<float>(scale, shape)));
  return node.add(scaled, node.constant(Tensor::of<float>(bias, shape)));
}

void addArithmetic(Converters &converters) {
  converters.insert({{"Add", elementwise(Combine::Add)},
                     {"BatchNormalization", batchNormalization},
                     {"Div", division},
                     {"GlobalAveragePool", overImage(meanOver)},
                     {"GlobalMaxPool", overImage(by(Combine::Max))},
                     {"Max", elementwise(Combine::Max)},
                     {"Min", elementwise(Combine::Min)},
                     {"Mul", elementwise(Combine::Mul)},
                     {"ReduceMax", alongAxes(by(Combine::Max))},
                     {"ReduceMean", alongAxes(meanOver)},
                     {"ReduceMin", alongAxes(by(Combine::Min))},
                     {"ReduceSum", alongAxes(by(Combine::Add))},
                     {"Sub", elementwise(Combine::Sub)},
                     {"Sum", elementwise(Combine::Add)}});
}

} // namespace dx
