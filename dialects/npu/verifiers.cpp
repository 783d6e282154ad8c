// The rules in ops.td, by their labels.
#include "dialects/npu/types.h"

using namespace mlir;

namespace dx::npu {

static LogicalResult require(Operation *op, bool holds, const char *rule, const Twine &text) {
  if (holds)
    return success();
  return op->emitOpError() << text << " (" << op->getName().stripDialect() << "_" << rule << ")";
}

static LogicalResult requireShape(Operation *op, DimsRef expected, const char *rule) {
  DimsRef shape = shapeOf(op->getResult(0));
  return require(op, shape == expected, rule,
                 "gives " + shapeText(shape) + " but should give " + shapeText(expected));
}

static LogicalResult requireBroadcast(Operation *op, Value value, DimsRef shape, const char *rule) {
  auto fits = [](int64_t from, int64_t to) { return from == to || from == 1; };
  return require(op, !value || std::ranges::equal(shapeOf(value), shape, fits), rule,
                 value ? "cannot broadcast " + shapeText(shapeOf(value)) + " to " + shapeText(shape)
                       : "");
}

/// Float operands give float. Integers give accumulators, or else keep their storage.
static LogicalResult requireTypes(Operation *op) {
  Value result = op->getResult(0);
  bool sums = isAccumulator(result);
  return require(op,
                 llvm::all_of(op->getOperands(),
                              [&](Value operand) {
                                if (isFloat(operand) || isFloat(result))
                                  return isFloat(operand) && isFloat(result);
                                return sums ? !isQuantized(result)
                                            : isQuantized(result) &&
                                                  dtypeOf(result) == dtypeOf(operand);
                              }),
                 "types", "has element types that do not go together");
}

static bool isPositive(DimsRef values) {
  return llvm::all_of(values, [](int64_t value) { return value > 0; });
}

template <class Op>
static LogicalResult verifyWindows(Op op, int64_t channels) {
  Window window = op.getWindow();
  bool valid = isPositive(window.kernel) && isPositive(window.stride) &&
               isPositive(window.dilation) && *llvm::min_element(op.getPads()) >= 0;
  if (failed(require(op, valid, "c2", "has an empty window or a negative pad")))
    return failure();
  Dims shape = windowedShape(shapeOf(op.getInput()), window, op.getPads());
  shape[3] = channels;
  return failed(requireShape(op, shape, "c2")) ? failure() : requireTypes(op);
}

LogicalResult ConstantOp::verify() {
  ShapedType type = getValue().getShapedType();
  Type element = getType().getElementType();
  if (auto quantized = dyn_cast<quant::QuantizedType>(element))
    element = quantized.getStorageType();
  bool matches = element.isIntOrFloat() && type.getElementType().isIntOrFloat() &&
                 element.isF32() == type.getElementType().isF32() &&
                 element.getIntOrFloatBitWidth() == type.getElementTypeBitWidth();
  return require(*this, matches && type.getShape() == getType().getShape(), "c1",
                 "has a value of another shape or type");
}

LogicalResult ConvOp::verify() {
  DimsRef weights = shapeOf(getWeights());
  bool valid = shapeOf(getInput()).size() == 4 && weights.size() == 4 && isPositive(weights) &&
               getWeights().getDefiningOp<ConstantOp>() && getGroups() > 0 &&
               channelsOf(getInput()) % weights[3] == 0 && weights[0] % getGroups() == 0;
  if (failed(require(*this, valid, "c1",
                     "needs constant weights that suit its input, but has " + shapeText(weights) +
                         " for " + shapeText(shapeOf(getInput())))))
    return failure();
  return verifyWindows(*this, weights[0]);
}

LogicalResult MatMulOp::verify() {
  DimsRef lhs = shapeOf(getLhs());
  DimsRef rhs = shapeOf(getRhs());
  bool valid = lhs.size() == 3 && rhs.size() == 3 && lhs[0] == rhs[0] && lhs[2] == rhs[1];
  return failure(failed(require(*this, valid, "c1",
                                "cannot multiply " + shapeText(lhs) + " by " + shapeText(rhs))) ||
                 failed(requireShape(*this, {lhs[0], lhs[1], rhs[2]}, "c1")) ||
                 failed(requireTypes(*this)));
}

LogicalResult PoolOp::verify() {
  return failure(failed(require(*this, shapeOf(getInput()).size() == 4 && isFold(getCombine()),
                                "c1", "needs an image, and add, min or max")) ||
                 failed(verifyWindows(*this, channelsOf(getInput()))));
}

LogicalResult ReduceOp::verify() {
  bool picksAlongOneAxis =
      getCombine() == Combine::ArgMax && llvm::is_contained(shapeOf(getInput()), getCount());
  return failure(failed(requireBroadcast(*this, getResult(), shapeOf(getInput()), "c1")) ||
                 failed(require(*this, isFold(getCombine()) || picksAlongOneAxis, "c2",
                                "needs add, min or max, or argmax along one axis")) ||
                 failed(requireTypes(*this)));
}

LogicalResult BinaryOp::verify() {
  return failure(
      failed(requireBroadcast(*this, getLhs(), shapeOf(getResult()), "c1")) ||
      failed(requireBroadcast(*this, getRhs(), shapeOf(getResult()), "c1")) ||
      failed(require(*this, getCombine() != Combine::ArgMax, "c2", "cannot take argmax")) ||
      failed(requireTypes(*this)));
}

LogicalResult ResizeOp::verify() {
  DimsRef input = shapeOf(getInput());
  DimsRef weights = shapeOf(getWeights());
  DimsRef positions = getPositions();
  if (failed(require(*this,
                     input.size() == 4 && weights.size() == 2 &&
                         getWeights().getDefiningOp<ConstantOp>(),
                     "c1", "needs four axes and a constant matrix of weights")))
    return failure();
  bool inside = std::ssize(positions) == weights[0] && llvm::is_sorted(positions) &&
                !positions.empty() && positions.front() >= 0 &&
                positions.back() + weights[1] <= input[1];
  return failure(failed(require(*this, inside, "c2", "needs rising positions inside its input")) ||
                 failed(requireShape(*this, replaced(input, 1, weights[0]), "c2")) ||
                 failed(requireTypes(*this)));
}

LogicalResult PointwiseOp::verify() {
  auto fits = [&](ArrayRef<float> values) {
    return values.size() == 1 || std::ssize(values) == channelsOf(getInput());
  };
  return failure(failed(require(*this, fits(getScale()) && fits(getBias()), "c1",
                                "needs one scale and bias, or one for each channel")) ||
                 failed(requireBroadcast(*this, getAddend(), shapeOf(getInput()), "c2")));
}

LogicalResult RescaleOp::verify() {
  auto isList = [&](Value list) {
    return !list || (list.getDefiningOp<ConstantOp>() && shapeOf(list)[1] == Rescale::kWords &&
                     (shapeOf(list)[0] == 1 || shapeOf(list)[0] == channelsOf(getInput())));
  };
  bool table = !getTable() ||
               (getTable().getDefiningOp<ConstantOp>() && shapeOf(getTable())[0] == kTableKnots);
  bool settings = getLow() <= getHigh() && getLeftShift() >= 0 &&
                  getLeftShift() <= StageSettings::kMaxLeftShift;
  return failure(
      failed(require(*this, !isFloat(getInput()), "types", "takes integers")) ||
      failed(require(*this,
                     isList(getScale()) && isList(getAddendScale()) && isList(getOutputScale()),
                     "c1", "needs constant lists with one row, or one for each channel")) ||
      failed(require(*this, table, "c2", "needs a constant table of 513 knots")) ||
      failed(requireBroadcast(*this, getAddend(), shapeOf(getInput()), "c3")) ||
      failed(require(*this, settings, "c4", "has an empty clamp or too large a shift")));
}

LogicalResult SoftmaxOp::verify() {
  return require(*this, getAxis() < shapeOf(getInput()).size(), "c1", "has no such axis");
}

LogicalResult ReshapeOp::verify() {
  DimsRef from = shapeOf(getInput());
  DimsRef to = shapeOf(getResult());
  return failure(failed(require(*this, product(from) == product(to), "c1",
                                "cannot make " + shapeText(to) + " of " + shapeText(from))) ||
                 failed(requireTypes(*this)));
}

LogicalResult BroadcastOp::verify() {
  return failure(failed(requireBroadcast(*this, getInput(), shapeOf(getResult()), "c1")) ||
                 failed(requireTypes(*this)));
}

LogicalResult TransposeOp::verify() {
  DimsRef shape = shapeOf(getInput());
  return failure(
      failed(require(*this, std::ranges::is_permutation(getOrder(), identityOrder(shape.size())),
                     "c1", "needs each axis once")) ||
      failed(requireShape(*this, permuted(shape, getOrder()), "c1")) ||
      failed(requireTypes(*this)));
}

/// Whether `inner` elements, from `origin` on and `steps` apart, lie inside `outer`.
static bool liesInside(DimsRef inner, DimsRef origin, DimsRef steps, DimsRef outer) {
  size_t rank = outer.size();
  if (inner.size() != rank || origin.size() != rank || steps.size() != rank || !isPositive(steps))
    return false;
  return llvm::all_of(llvm::seq(rank), [&](size_t axis) {
    return origin[axis] >= 0 && origin[axis] + (inner[axis] - 1) * steps[axis] < outer[axis];
  });
}

LogicalResult SliceOp::verify() {
  bool inside = liesInside(shapeOf(getResult()), getOrigin(), getSteps(), shapeOf(getInput()));
  return failure(failed(require(*this, inside, "c1", "does not lie inside its input")) ||
                 failed(requireTypes(*this)));
}

LogicalResult PadOp::verify() {
  Dims ones(getOrigin().size(), 1);
  return require(*this, liesInside(shapeOf(getInput()), getOrigin(), ones, shapeOf(getResult())),
                 "c1", "does not hold its input");
}

static bool hasElementsOf(Value value, Value other) {
  return getElementTypeOrSelf(value) == getElementTypeOrSelf(other);
}

LogicalResult SelectOp::verify() {
  for (Value operand : getOperands())
    if (failed(requireBroadcast(*this, operand, shapeOf(getResult()), "c1")))
      return failure();
  return require(*this, hasElementsOf(getOnTrue(), *this) && hasElementsOf(getOnFalse(), *this),
                 "c2", "has a choice of another type than its result");
}

LogicalResult GatherOp::verify() {
  DimsRef input = shapeOf(getInput());
  bool valid =
      input.size() == 3 && shapeOf(getIndices()).size() == 1 && hasElementsOf(getInput(), *this);
  return failure(
      failed(require(*this, valid, "c1", "needs three axes, a list of indices and one type")) ||
      failed(requireShape(*this, replaced(input, 1, channelsOf(getIndices())), "c1")) ||
      failed(
          require(*this, bytesOf(dtypeOf(getIndices())) == 4, "c2", "needs indices of 32 bits")));
}

LogicalResult FilterOp::verify() {
  DimsRef input = shapeOf(getInput());
  return failure(failed(require(*this, input.size() == 3, "c1", "needs three axes")) ||
                 failed(requireShape(*this, replaced(input, 1, input[1] + 1), "c1")) ||
                 failed(requireTypes(*this)));
}

LogicalResult KernelOp::verify() {
  bool hasCommands = !getCommands().empty() && !getCommands().front().empty();
  if (hasCommands != isQuantized(*this) || hasCommands != getTarget().has_value())
    return emitOpError("has commands and a target in integers, and only then (kernel_c1)");
  return success();
}

LogicalResult HostOp::verify() {
  proto::HostGraph graph;
  bool valid = graph.ParseFromString(std::string_view(getGraph())) &&
               std::cmp_equal(llvm::count_if(graph.inputs(), std::not_fn(&proto::Port::on_host)),
                              getNumOperands()) &&
               std::cmp_equal(graph.outputs_size(), getNumResults()) &&
               getAnnotations().size() == getNumResults();
  return require(*this, valid, "c1", "needs a graph with a port for each operand and result");
}

LogicalResult ConcatOp::verify() {
  DimsRef shape = shapeOf(getResult());
  bool fits = getAxis() < shape.size();
  int64_t total = 0;
  for (Value part : getParts()) {
    Dims partShape(shapeOf(part));
    fits = fits && partShape.size() == shape.size();
    total += fits ? std::exchange(partShape[getAxis()], shape[getAxis()]) : 0;
    fits = fits && DimsRef(partShape) == shape;
  }
  if (failed(require(*this, fits && total == shape[getAxis()], "c1",
                     "has parts that do not make up " + shapeText(shape))) ||
      failed(requireTypes(*this)))
    return failure();
  for (auto [part, box] : llvm::zip(getParts(), getBoxes()))
    if (isQuantized(part) && !Encoding::of(part).matches(Encoding::of(getResult()).slice(box)))
      return require(*this, false, "c2", "has a part with other scales than its result");
  return success();
}

} // namespace dx::npu
