// The ONNX spelling of the ops that give accumulators.
#include "dialects/diagnostics.h"
#include "frontend/qdq/exporter.h"
#include "frontend/qdq/functions.h"

#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx::qdq {
namespace {

/// In steps of an accumulator of 32 bits, which must have room for the sum too.
constexpr double kLargestBias = 0x1.8p30;

/// Whether the 1x1 convolution stands for a fully connected layer.
bool isDenseLayer(ConvOp op) {
  return op.getWindow() == Window() && op.getGroups() == 1 &&
         shapeOf(op).drop_back() == shapeOf(op.getInput()).drop_back() &&
         shapeOf(op)[0] * shapeOf(op)[1] == 1 && !describeNode(op.getLoc()).ends_with("Conv)");
}

/// An operand of a product, which no profile leaves in float.
View readFactor(OpOperand &operand, Exporter &exporter) {
  View view = exporter.read(operand);
  exporter.rounding.requireOperand(
      view.encoding.value_or(Encoding::of(exporter.counterparts.operandFor(operand))));
  return view;
}

/// The weights have absorbed the ratios between the input's scales, so the input must lose them.
View withOneScale(const View &input, const Encoding &encoding, Exporter &exporter) {
  if (encoding.isUniform())
    return input;
  double largest = *llvm::max_element(encoding.scales);
  return exporter.byChannel("Div", input, llvm::map_to_vector(encoding.scales, [&](double scale) {
                              return static_cast<float>(scale / largest);
                            }));
}

/// Takes the stage's bias, if it can be the product's own. After a per-tensor input it counts in
/// steps of the accumulator, as it does in the program and in integer kernels.
std::optional<std::string> takeBias(Stage &stage, const Encoding &input, const Encoding &weights,
                                    int64_t filters, Exporter &exporter) {
  if (stage.scale != Stage().scale || stage.bias == Stage().bias)
    return std::nullopt;
  Tensor reals = Tensor::of<float>(stage.bias).broadcast(filters).clone();
  Tensor steps(DType::I32, filters);
  Encoding encoding{DType::I32, {}, std::vector<int32_t>(filters)};
  for (int64_t c = 0; c < filters && input.isUniform(); ++c) {
    float scale = static_cast<float>(input.scale(0)) * static_cast<float>(weights.scale(c));
    double count = std::round(double{stage.biasAt(c)} / scale);
    if (!std::isnormal(scale) || std::abs(count) > kLargestBias)
      return std::nullopt;
    steps.values<int32_t>()[c] = static_cast<int32_t>(count);
    encoding.scales.push_back(scale);
  }
  stage.bias = {0};
  return input.isUniform() ? exporter.rounding.constant(steps, encoding, 0, "bias")
                           : exporter.writer.constant(reals, "bias");
}

View write(ConvOp op, Stage &stage, Exporter &exporter) {
  Encoding input = Encoding::of(exporter.counterparts.operandFor(op.getInputMutable()));
  Value stored = exporter.counterparts.operandFor(op.getWeightsMutable());
  Encoding encoding = Encoding::of(stored);
  exporter.rounding.requireWeights(encoding);

  bool isDense = isDenseLayer(op);
  Dims axes = isDense ? Dims{2, 3} : Dims(DimsRef(kImageAxes));
  Tensor weights = constantOf(stored).transpose(kImageAxes);
  if (isDense)
    weights = weights.reshape({weights.size(0), weights.size(1)});
  View image = withOneScale(readFactor(op.getInputMutable(), exporter), input, exporter);
  std::vector inputs = {exporter.mover.arranged(image, axes),
                        exporter.rounding.constant(weights, encoding, 0, "weights")};
  if (auto bias = takeBias(stage, input, encoding, channelsOf(op), exporter))
    inputs.push_back(*bias);
  if (isDense)
    return View::of(exporter.writer.node("Gemm", inputs, {integer("transB", 1)}), shapeOf(op),
                    axes);
  std::vector attributes = windowAttributes(op.getWindow(), op.getPads());
  attributes.push_back(integer("group", op.getGroups()));
  return View::of(exporter.writer.node("Conv", inputs, attributes), shapeOf(op), axes);
}

View write(MatMulOp op, Stage & /*stage*/, Exporter &exporter) {
  Dims axes = identityOrder(3);
  auto inputs = llvm::map_to_vector(op->getOpOperands(), [&](OpOperand &operand) {
    return exporter.mover.arranged(readFactor(operand, exporter), axes);
  });
  return View::of(exporter.writer.node("MatMul", inputs), shapeOf(op), axes);
}

View write(BinaryOp op, Stage & /*stage*/, Exporter &exporter) {
  if (std::optional<View> softmax = writeSoftmax(op, exporter))
    return *softmax;
  View lhs = exporter.read(op.getLhsMutable());
  View rhs = exporter.read(op.getRhsMutable());
  Dims axes = axesFor(shapeOf(op), {lhs, rhs});
  std::string result =
      exporter.writer.node(opNamed(nameOf(op.getCombine())), {exporter.mover.arranged(lhs, axes),
                                                              exporter.mover.arranged(rhs, axes)});
  if (isComparison(op.getCombine()))
    result = exporter.writer.cast(result, onnx::TensorProto::FLOAT);
  return View::of(result, shapeOf(op), axes);
}

/// Any filter is a weighted sum of gathered rows, which Resize could not say for all of them.
View write(ResizeOp op, Stage & /*stage*/, Exporter &exporter) {
  Writer &writer = exporter.writer;
  View view = exporter.read(op.getInputMutable());
  Dims axes = including(view.axes(), 1);
  std::string input = exporter.mover.arranged(view, axes);
  Tensor weights = constantOf(op.getWeights());
  std::string sum;
  for (int64_t tap = 0; tap < weights.size(1); ++tap) {
    Dims positions(llvm::map_range(op.getPositions(), [&](int64_t first) { return first + tap; }));
    std::string rows = writer.node("Gather", {input, writer.list(positions)},
                                   {integer("axis", positionOf(axes, 1))});
    View factors = View::of(weights.slice(1, tap, 1).reshape({1, weights.size(0), 1, 1}));
    std::string term = writer.node("Mul", {rows, exporter.mover.arranged(factors, axes)});
    sum = sum.empty() ? term : writer.node("Add", {sum, term});
  }
  return View::of(sum, shapeOf(op), axes);
}

} // namespace

View writeSums(Operation *op, Stage &stage, Exporter &exporter) {
  exporter.nameAfter(op->getResult(0));
  View sums =
      TypeSwitch<Operation *, View>(op)
          .Case<BinaryOp, ConvOp, MatMulOp, ResizeOp>(
              [&](auto known) { return write(known, stage, exporter); })
          .Case<PoolOp, ReduceOp>([&](auto fold) { return writeFold(fold, stage, exporter); })
          .Default([&](Operation *other) { return writeOp(other, exporter); });
  exporter.writer.nameAfterStem(sums.name);
  return sums;
}

} // namespace dx::qdq
