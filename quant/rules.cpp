// How each op of `npu` is quantized.
#include "dialects/npu/models.h"
#include "quant/passes.h"
#include "quant/quantizer.h"
#include "support/error.h"
#include "support/parallel.h"

#include <Eigen/Core>

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

constexpr double kLargestWeight = 127;
/// A bias and a sum each stay below this, so that together they fit 32 bits.
constexpr double kAccumulatorLimit = 0x1p30;

/// The distance between an encoding's lowest and highest integers.
double spanOf(const Encoding &encoding) {
  return static_cast<double>(highestOf(encoding.storage) - lowestOf(encoding.storage));
}

/// Products take at most 16 bits.
Encoding factor(Quantizer &quantizer, OpOperand &operand, bool uniform) {
  Encoding encoding =
      uniform ? quantizer.storedUniformly(operand, 8) : quantizer.stored(operand, 8);
  if (bytesOf(encoding.storage) > 2)
    throw Error("a matrix product cannot take 32 bits", "", "store its operand with 8 or 16 bits");
  return encoding;
}

/// The bias of a convolution's output stage, as an amount that is added to its sums.
double biasOf(const std::optional<Stage> &stage, int64_t channel) {
  return stage && stage->scaleAt(channel) != 0 ? stage->biasAt(channel) / stage->scaleAt(channel)
                                               : 0;
}

void quantize(ConvOp op, Quantizer &quantizer) {
  Encoding input = factor(quantizer, op.getInputMutable(), /*uniform=*/false);
  Tensor weights = constantOf(op.getWeights());
  int64_t outputs = weights.size(0);
  int64_t inputs = weights.channels();
  int64_t groupOutputs = outputs / op.getGroups();
  auto user = op->hasOneUse() ? dyn_cast<PointwiseOp>(*op->user_begin()) : nullptr;
  std::optional<Stage> stage = user ? std::optional(Stage::of(user)) : std::nullopt;
  // Weights absorb the ratios between their input channels' scales.
  double inputScale = *llvm::max_element(input.scales);
  Eigen::ArrayXf ratios(channelsOf(op.getInput()));
  for (int64_t c = 0; c < ratios.size(); ++c)
    ratios[c] = static_cast<float>(input.scale(c) / inputScale);

  Tensor integers(DType::I8, weights.shape());
  Encoding encoding{DType::I8, std::vector<double>(outputs), std::vector<int32_t>(outputs)};
  std::vector<double> magnitudes(outputs);
  int64_t depth = weights.size() / outputs;
  parallelFor(outputs, [&](int64_t c, int) {
    Eigen::ArrayXXf row =
        Eigen::Map<Eigen::ArrayXXf>(weights.data<float>() + c * depth, inputs, depth / inputs)
            .colwise() *
        ratios.segment(c / groupOutputs * inputs, inputs);
    double total = row.abs().sum();
    if (!std::isfinite(total + biasOf(stage, c)))
      throw Error("its weights are infinite or not numbers", "", "export the model again");
    // A coarser scale keeps a large bias, or a very long sum, within the accumulator.
    double scale = std::max({row.abs().maxCoeff() / kLargestWeight,
                             std::abs(biasOf(stage, c)) / inputScale / kAccumulatorLimit,
                             total * 255 / kAccumulatorLimit, 1e-30});
    encoding.scales[c] = static_cast<float>(scale);
    row = (row / static_cast<float>(scale)).rint();
    Eigen::Map<Eigen::Array<int8_t, -1, 1>>(integers.data<int8_t>() + c * depth, depth) =
        row.reshaped().cast<int8_t>();
    magnitudes[c] = row.abs().sum();
  });
  op.getWeightsMutable().assign(
      quantizer.constant(integers, encoding.type(op.getContext(), weights.shape(), 0)));

  Meaning sums{.scales = encoding.scales, .bound = *llvm::max_element(magnitudes) * spanOf(input)};
  for (double &scale : sums.scales)
    scale *= inputScale;
  quantizer.setAccumulator(op, sums, bytesOf(input.storage) > 1);
}

void quantize(MatMulOp op, Quantizer &quantizer) {
  Encoding lhs = factor(quantizer, op.getLhsMutable(), /*uniform=*/true);
  Encoding rhs = factor(quantizer, op.getRhsMutable(), /*uniform=*/true);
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
  setFolded(quantizer, op, op.getInput(), op.getCount());
}

void quantize(BinaryOp op, Quantizer &quantizer) {
  Encoding lhs = quantizer.storedUniformly(op.getLhsMutable());
  Encoding rhs = quantizer.storedUniformly(op.getRhsMutable());
  Meaning result{.scales = {lhs.scale(0) * rhs.scale(0)}, .bound = spanOf(lhs) * spanOf(rhs)};
  if (op.getCombine() != Combine::Mul) {
    // The others need one scale, and 16 bits hold both operands with little loss.
    Range both{std::min(lhs.range().first, rhs.range().first),
               std::max(lhs.range().second, rhs.range().second)};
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
  op->replaceAllUsesWith(ValueRange(
      quantizer.rescale(op->getOperand(0), Stage::of(op), quantizer.chooseEncoding(op))));
  op->erase();
}

/// The encoding of a view's result, if the view keeps each channel's values in one channel.
std::optional<Encoding> viewed(ViewOp op, const Encoding &encoding) {
  Value input = op->getOperand(0);
  Value result = op->getResult(0);
  // View the map from elements to channels: what is left of it must depend on the last axis alone.
  auto channels = op.view(broadcasted(Layout({channelsOf(input)}, {1}), shapeOf(input)));
  if (!channels || shapeOf(result).empty() ||
      llvm::any_of(channels->first.leaves().drop_back(),
                   [](auto axis) { return axis.size > 1 && axis.stride != 0; }))
    return std::nullopt;
  return encoding.slice({{channels->second}, {channelsOf(result)}},
                        channels->first.strides().back());
}

template <class Op>
  requires(Op::template hasTrait<ViewOp::Trait>())
void quantize(Op op, Quantizer &quantizer) {
  Encoding encoding = quantizer.stored(op.getInputMutable());
  std::optional<Encoding> result = encoding.isUniform() ? encoding : viewed(op, encoding);
  quantizer.setEncoding(op, result ? *result : quantizer.storedUniformly(op.getInputMutable()));
}

/// The one encoding of all the parts that are not constants, if it holds the constants too.
std::optional<Encoding> sharedEncoding(ConcatOp op) {
  auto computed = llvm::make_filter_range(op.getParts(), isQuantized);
  if (computed.empty() || !Encoding::of(*computed.begin()).isUniform())
    return std::nullopt;
  Encoding first = Encoding::of(*computed.begin());
  auto isHeld = [range = first.range()](float x) { return x >= range.first && x <= range.second; };
  bool shared = llvm::all_of(op.getParts(), [&](Value part) {
    return isFloat(part) ? llvm::all_of(constantOf(part).values<float>(), isHeld)
                         : getElementTypeOrSelf(part) == getElementTypeOrSelf(*computed.begin());
  });
  return shared ? std::optional(first) : std::nullopt;
}

void quantize(ConcatOp op, Quantizer &quantizer) {
  std::optional<Encoding> shared = sharedEncoding(op);
  Encoding encoding = shared ? *shared : quantizer.chooseEncoding(op);
  for (auto [part, box] : llvm::zip(op->getOpOperands(), op.getBoxes()))
    quantizer.storeAs(part, encoding.slice(box));
  quantizer.setEncoding(op, encoding);
}

template <class Op>
struct Model : Quantizable::ExternalModel<Model<Op>, Op> {
  void quantize(Operation *op, Quantizer &quantizer) const {
    dx::quantize(cast<Op>(op), quantizer);
  }
};

} // namespace

void registerQuantization(DialectRegistry &registry) {
  attachModels<Model, BinaryOp, BroadcastOp, ConcatOp, ConvOp, MatMulOp, PointwiseOp, PoolOp,
               ReduceOp, ReshapeOp, SliceOp, TransposeOp>(registry);
}

} // namespace dx
