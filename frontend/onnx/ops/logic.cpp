// Comparisons, choices, rounding and casts. They jump, which a table cannot.
#include "frontend/onnx/ops/shared.h"
#include "runtime/onnx_types.h"

using mlir::Value;

namespace dx {

static Value boolean(Node &node, Value value, const npu::Stage &stage = {}) {
  return node.encode(value, npu::Encoding::whole(0, 1), stage);
}

static const npu::Stage &negation() {
  static const npu::Stage stage{.scale = {-1}, .bias = {1}};
  return stage;
}

/// A value that decides something, stored so finely that its rounding hardly ever does.
static Value precise(Node &node, Value value) {
  return npu::fixedEncodingOf(npu::originOf(value)) ? value : node.widen(value, 32);
}

static Value compared(Node &node, Combine combine, Value lhs, Value rhs, const npu::Stage &stage) {
  Value left = precise(node, lhs);
  return boolean(node, node.binary(combine, left, precise(node, rhs)), stage);
}

Value compare(Node &node, Combine combine, Value lhs, Value rhs) {
  return compared(node, combine, lhs, rhs, {});
}

/// Compares input `first` with the other one.
static auto comparison(Combine combine, size_t first, const npu::Stage &stage = {}) {
  return [=](Node &node) -> Results {
    Value lhs = node.input(first);
    return compared(node, combine, lhs, node.input(1 - first), stage);
  };
}

static auto connective(Combine combine) {
  return [combine](Node &node) -> Results {
    Value lhs = node.input(0);
    return boolean(node, node.binary(combine, lhs, node.input(1)));
  };
}

static Results logicalNot(Node &node) { return boolean(node, node.input(), negation()); }

static Results where(Node &node) {
  std::array operands = {node.input(0), node.input(1), node.input(2)};
  return node.select(operands[0], operands[1], operands[2]);
}

static Value above(Node &node, float threshold) {
  return compare(node, Combine::Greater, node.input(), node.scalar(threshold));
}

static Value below(Node &node, float threshold) {
  return compare(node, Combine::Greater, node.scalar(threshold), node.input());
}

static Results sign(Node &node) {
  Value positive = above(node, 0);
  return node.encode(node.sub(positive, below(node, 0)), npu::Encoding::whole(-1, 1));
}

static Results thresholdedRelu(Node &node) {
  return node.mul(node.input(), above(node, node.real("alpha")));
}

static Results shrink(Node &node) {
  Value high = above(node, node.real("lambd"));
  Value upper = node.mul(node.map(node.input(), Formula() - node.real("bias")), high);
  Value low = below(node, -node.real("lambd"));
  return node.add(upper, node.mul(node.map(node.input(), Formula() + node.real("bias")), low));
}

/// `floor(x * gain + bias) * times`.
static Value floored(Node &node, float gain, float bias, float times) {
  npu::Stage stage{.function = call("floor", Formula()), .scale = {gain}, .bias = {bias}};
  Value result = node.encode(precise(node, node.input()), npu::Encoding::whole(), stage);
  return times == 1 ? result : node.encode(result, npu::Encoding::whole(), {.scale = {times}});
}

static Results floor(Node &node) { return floored(node, 1, 0, 1); }
static Results ceil(Node &node) { return floored(node, -1, 0, -1); }

static Results round(Node &node) {
  // Rounding halves up and rounding them down differ only at halves, which go to the even side.
  Value up = floored(node, 1, 0.5F, 1);
  Value agree = compare(node, Combine::Equal, up, floored(node, -1, 0.5F, -1));
  return node.select(agree, up, floored(node, 0.5F, 0.5F, 2));
}

static Results castTo(Node &node, int type) {
  Node::require(hasDType(type), "the NPU does not have that type");
  if (isReal(type) || type == node.type() || node.type() == onnx::TensorProto::BOOL)
    return {node.input(), type};
  if (type == onnx::TensorProto::BOOL)
    return {compared(node, Combine::Equal, node.input(), node.scalar(0), negation()), type};
  if (isReal(node.type())) {
    Value negative = below(node, 0);
    Value up = ceil(node)[0];
    return {node.encode(node.select(negative, up, floor(node)[0]), wholeEncodingOf(type)), type};
  }
  auto [low, high] = wholeEncodingOf(node.type()).range();
  auto [lowest, highest] = wholeEncodingOf(type).range();
  bool isUnsigned = type == onnx::TensorProto::UINT32 || type == onnx::TensorProto::UINT64;
  Node::require(low >= (isUnsigned ? 0 : lowest) && high <= highest,
                "its integers may wrap around");
  return {node.input(), type};
}

static Results cast(Node &node) { return castTo(node, static_cast<int>(node.integer("to"))); }
static Results castLike(Node &node) { return castTo(node, node.type(1)); }

/// PyTorch's attention guards its softmax so, against rows that are masked whole.
static Results isNan(Node &node) {
  Node::require(npu::originOf(node.input()).getDefiningOp<npu::SoftmaxOp>() != nullptr,
                "the NPU's numbers cannot be NaN");
  return node.constant(Tensor::filled(DType::F32, node.shape(), 0));
}

static Results trilu(Node &node) {
  Node::require(node.rank() >= 2, "its input is not a matrix");
  auto diagonal = static_cast<int64_t>(node.knownScalar(1, 0));
  bool upper = node.integer("upper") != 0;
  Value kept = node.tabulated(DimsRef(node.shape()).take_back(2), [&](DimsRef at) {
    return upper ? at[1] - at[0] >= diagonal : at[1] - at[0] <= diagonal;
  });
  return node.select(kept, node.input(), node.scalar(0));
}

void addLogic(Converters &converters) {
  constexpr Gives any = Gives::AnyType;
  const char *casts = "Not from one integer type to a narrower one, but for int64 to int32";
  converters.insert({
      {"And", {connective(Combine::Min), any}},
      {"Cast", {cast, any, casts}},
      {"CastLike", {castLike, any, casts}},
      {"Ceil", {ceil}},
      {"Equal", {comparison(Combine::Equal, 0), any}},
      {"Floor", {floor}},
      {"Greater", {comparison(Combine::Greater, 0), any}},
      {"GreaterOrEqual", {comparison(Combine::Greater, 1, negation()), any}},
      {"IsNaN", {isNan, Gives::NoWork, "Of a softmax's result"}},
      {"Less", {comparison(Combine::Greater, 1), any}},
      {"LessOrEqual", {comparison(Combine::Greater, 0, negation()), any}},
      {"Not", {logicalNot, any}},
      {"Or", {connective(Combine::Max), any}},
      {"Round", {round}},
      {"Shrink", {shrink}},
      {"Sign", {sign}},
      {"ThresholdedRelu", {thresholdedRelu}},
      {"Trilu", {trilu, any, "Constant diagonal"}},
      {"Where", {where, any}},
      {"Xor", {comparison(Combine::Equal, 0, negation()), any}},
  });
}

} // namespace dx
