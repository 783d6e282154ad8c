// Models that are quantized already. Each op is its float form between roundings to the model's own
// scales. A stage that only renames stored integers costs nothing, and weights are found to lie on
// their grid when they are quantized again.
#include "frontend/onnx/ops/shared.h"
#include "runtime/onnx_types.h"

using mlir::Value;

namespace dx {
namespace {

/// A scale and a zero point, in shapes that broadcast to their tensor.
struct Grid {
  Tensor scale;
  Tensor zero;

  /// From two inputs of the node. With no input for the scale, it is 1.
  Grid(const Node &node, std::optional<size_t> scaleInput, size_t zeroInput, DimsRef shape,
       int64_t axis) {
    Node::require(node.integer("block_size") == 0, "it has a scale for each block");
    auto along = [&](const Tensor &list) {
      if (list.size() == 1)
        return list.cast(DType::F32).reshape({});
      size_t index = Node::axisIn(axis, shape.size());
      Node::require(list.size() == shape[index], "its scales do not match its input");
      return list.cast(DType::F32).reshape(replaced(Dims(shape.size(), 1), index, shape[index]));
    };
    scale = scaleInput ? along(node.known(*scaleInput)) : Tensor::filled(DType::F32, {}, 1);
    zero = node.has(zeroInput) ? along(node.known(zeroInput)) : Tensor::filled(DType::F32, {}, 0);
    Node::require(*llvm::min_element(scale.values<float>()) > 0, "a scale is not positive");
  }

  /// That of the real values, if they have one scale.
  std::optional<npu::Encoding> encodingFor(int type) const {
    npu::Encoding encoding = wholeEncodingOf(type);
    if (scale.size() > 1 || zero.size() > 1 || encoding.storage == DType::I32)
      return std::nullopt;
    encoding.scales[0] = *scale.data<float>();
    encoding.zeros[0] += static_cast<int32_t>(*zero.data<float>());
    return encoding;
  }
};

Value markedQuantized(Value value) {
  value.getParentRegion()->getParentOp()->setAttr(npu::kQuantized,
                                                  mlir::UnitAttr::get(value.getContext()));
  return value;
}

Imported dequantized(Node &node, const Imported &integers, const Grid &grid) {
  if (integers.constant) {
    Tensor reals = integers.constant.cast(DType::F32).clone();
    for (auto [x, zero, scale] :
         llvm::zip(reals.values<float>(), grid.zero.broadcast(reals.shape()).toVector<float>(),
                   grid.scale.broadcast(reals.shape()).toVector<float>()))
      x = (x - zero) * scale;
    return {reals};
  }
  std::optional<npu::Encoding> encoding = grid.encodingFor(integers.type);
  // Straight after a quantization to the same scale, the real values are still there.
  auto stage = integers.value.getDefiningOp<npu::PointwiseOp>();
  auto before = stage ? npu::fixedEncodingOf(stage.getInput()) : std::nullopt;
  if (encoding && before && before->matches(*encoding))
    return {.value = stage.getInput()};
  Value centred = node.sub(integers.value, node.constant(grid.zero));
  Value reals = node.mul(centred, node.constant(grid.scale));
  return {.value = markedQuantized(encoding ? node.encode(reals, *encoding) : reals)};
}

/// An input that its scale and its zero point follow.
Imported operand(Node &node, size_t input, int64_t axis = 1) {
  return dequantized(node, node.imported(input),
                     Grid(node, input + 1, input + 2, node.shape(input), axis));
}

/// Rounds to the scale at that input, and to the type of the zero point after it, or else `type`.
Results quantized(Node &node, Value reals, size_t scaleInput, int type, int64_t axis = 1) {
  type = node.has(scaleInput + 1) ? node.type(scaleInput + 1) : type;
  Node::require(hasDType(type) && !isReal(type), "the NPU does not have its type");
  Grid grid(node, scaleInput, scaleInput + 1, npu::shapeOf(reals), axis);
  if (std::optional<npu::Encoding> encoding = grid.encodingFor(type)) {
    npu::Stage toSteps{.scale = {1 / *grid.scale.data<float>()},
                       .bias = {*grid.zero.data<float>()}};
    return {
        markedQuantized(node.encode(node.encode(reals, *encoding), wholeEncodingOf(type), toSteps)),
        type};
  }
  // What saturates in every channel need not be stored, which gives even an input a range.
  auto [low, high] = wholeEncodingOf(type).range();
  auto reach = static_cast<float>(*llvm::max_element(grid.scale.values<float>()) * (high - low));
  reals = node.pin(node.pointwise(reals, {}), 32, {{-reach, reach}});
  Value steps = node.mul(reals, node.map(node.constant(grid.scale), 1 / Formula()));
  Value integers = node.add(steps, node.constant(grid.zero));
  return {markedQuantized(node.encode(integers, wholeEncodingOf(type))), type};
}

Results quantizeLinear(Node &node) {
  int64_t type = node.integer("output_dtype");
  return quantized(node, node.input(), 1,
                   type != 0 ? static_cast<int>(type) : onnx::TensorProto::UINT8,
                   node.integer("axis", 1));
}

Results dequantizeLinear(Node &node) {
  int64_t type = node.integer("output_dtype");
  return {operand(node, 0, node.integer("axis", 1)).value,
          type != 0 ? static_cast<int>(type) : node.type(1)};
}

/// A constant bias, which counts in steps of the two operands' scales.
Imported biasOf(Node &node, size_t input, float factor = 1) {
  if (!node.has(input))
    return {};
  Tensor bias = node.known(input).cast(DType::F32).clone();
  std::vector<float> scales = node.known(4).toVector<float>();
  factor *= node.knownScalar(1, 1);
  for (auto [i, value] : llvm::enumerate(bias.values<float>()))
    value *= factor * scales[i % scales.size()];
  return {bias};
}

Results qLinearConv(Node &node) {
  Value sums = node.as("Conv", {operand(node, 0), operand(node, 3, 0), biasOf(node, 8)});
  return quantized(node, sums, 6, node.type());
}

Results qLinearMatMul(Node &node) {
  return quantized(node, node.as("MatMul", {operand(node, 0, -2), operand(node, 3, -1)}), 6,
                   node.type(), -2);
}

Results qGemm(Node &node) {
  Value sums =
      node.as("Gemm", {operand(node, 0), operand(node, 3, node.integer("transB") != 0 ? 0 : 1),
                       biasOf(node, 6, node.real("alpha", 1))});
  return node.has(7) ? quantized(node, sums, 7, node.type())
                     : Results(sums, onnx::TensorProto::FLOAT);
}

/// The axes are those along which the operands may have several zero points.
auto integerProduct(const char *op, int64_t lhsAxis, int64_t rhsAxis) {
  return [=](Node &node) -> Results {
    auto centred = [&](size_t input, int64_t axis) {
      Grid grid(node, std::nullopt, input + 2, node.shape(input), axis);
      Node::require(node.isKnown(input) || grid.zero.size() == 1,
                    "an activation has several zero points");
      return dequantized(node, node.imported(input), grid);
    };
    return node.encode(node.as(op, {centred(0, lhsAxis), centred(1, rhsAxis)}),
                       npu::Encoding::whole());
  };
}

/// ONNX Runtime's form of a float op: each operand with its grid, and then the result's grid.
auto qLinear(const char *op, size_t operands) {
  return [=](Node &node) -> Results {
    Node::require(node.integer("channels_last") == 0, "it has its channels last");
    std::vector<Imported> reals;
    reals.reserve(operands);
    for (size_t i = 0; i < operands; ++i)
      reals.push_back(operand(node, 3 * i));
    return quantized(node, node.as(op, reals), 3 * operands, node.type());
  };
}

Results qLinearSoftmax(Node &node) {
  size_t axis = Node::axisIn(node.integer("axis", -1), node.rank());
  Node::require(node.integer("opset") >= 13 || axis + 1 == node.rank(), "it spans several axes");
  return quantized(node, node.softmax(operand(node, 0).value, axis), 3, node.type());
}

Results qLinearConcat(Node &node) {
  std::vector<Imported> parts;
  for (size_t input = 2; input < node.inputCount(); input += 3)
    parts.push_back(operand(node, input));
  return quantized(node, node.as("Concat", parts), 0, node.type(2));
}

} // namespace

void addQuantized(Converters &converters) {
  auto add = [&](const std::string &op, const std::function<Results(Node &)> &convert) {
    converters[op] = {convert, Gives::AnyType,
                      "Constant scales and zero points, by tensor or by axis. 8 or 16 bits"};
  };
  for (const std::string domain : {"", "com.microsoft."}) {
    add(domain + "DequantizeLinear", dequantizeLinear);
    add(domain + "QuantizeLinear", quantizeLinear);
  }
  add("ConvInteger", integerProduct("Conv", 1, 0));
  add("MatMulInteger", integerProduct("MatMul", -2, -1));
  add("QLinearConv", qLinearConv);
  add("QLinearMatMul", qLinearMatMul);
  add("com.microsoft.QGemm", qGemm);
  add("com.microsoft.QLinearConcat", qLinearConcat);
  add("com.microsoft.QLinearSoftmax", qLinearSoftmax);
  for (const char *op : {"Add", "Mul"})
    add(std::string("com.microsoft.QLinear") + op, qLinear(op, 2));
  for (const char *op : {"AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid"})
    add(std::string("com.microsoft.QLinear") + op, qLinear(op, 1));
}

} // namespace dx
