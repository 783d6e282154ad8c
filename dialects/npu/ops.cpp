#include "dialects/npu/ops.h"

using namespace mlir;

/// `value`, and then `as type` if the result's type is not the value's own.
static ParseResult parseConstant(OpAsmParser &parser, ElementsAttr &value, Type &type) {
  if (parser.parseAttribute(value))
    return failure();
  type = value.getType();
  return succeeded(parser.parseOptionalKeyword("as")) ? parser.parseType(type) : success();
}

static void printConstant(OpAsmPrinter &printer, Operation * /*op*/, ElementsAttr value,
                          Type type) {
  printer << value;
  if (type != value.getType())
    printer << " as " << type;
}

#define GET_OP_CLASSES
#include "dialects/npu/ops.cpp.inc"

namespace dx::npu {

static Window makeWindow(DimsRef kernel, DimsRef strides, DimsRef dilations, DimsRef pads) {
  return {{kernel[0], kernel[1]},
          {strides[0], strides[1]},
          {dilations[0], dilations[1]},
          {pads[0], pads[1]}};
}

bool onlyPicks(Operation *op) {
  return isa_and_present<ViewOp, GatherOp, PoolOp, ReduceOp>(op) &&
         !isAccumulator(op->getResult(0));
}

std::optional<Dims> sourceChannels(Operation *op) {
  int64_t before = channelsOf(op->getOperand(0));
  int64_t after = channelsOf(op->getResult(0));
  int64_t first = 0;
  int64_t step = 1;
  if (auto view = dyn_cast<ViewOp>(op); view && !isa<ReshapeOp>(op)) {
    // View the map from elements to channels: what is left must depend on the last axis alone.
    auto [map, offset] =
        view.view(broadcasted(Layout({before}, {1}), shapeOf(op->getOperand(0)))).value();
    if (llvm::any_of(map.leaves().drop_back(),
                     [](auto axis) { return axis.size > 1 && axis.stride != 0; }))
      return std::nullopt;
    std::tie(first, step) = std::pair(offset, map.strides().back());
  } else if (after % before != 0) {
    return std::nullopt;
  }
  return Dims(
      llvm::map_range(llvm::seq(after), [&](int64_t c) { return (first + c * step) % before; }));
}

Value originOf(Value value) {
  while (onlyPicks(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

void updateSignature(func::FuncOp function) {
  Block &body = function.front();
  function.setFunctionType(FunctionType::get(function.getContext(), body.getArgumentTypes(),
                                             body.getTerminator()->getOperandTypes()));
}

Dims windowedShape(DimsRef image, const Window &window, DimsRef pads) {
  Dims shape(image);
  for (int axis : {0, 1}) {
    int64_t room = image[axis + 1] + pads[axis] + pads[axis + 2] - window.span(axis, 1);
    shape[axis + 1] = room < 0 ? 0 : room / window.stride[axis] + 1;
  }
  return shape;
}

Window ConvOp::getWindow() {
  return makeWindow(shapeOf(getWeights()).slice(1, 2), getStrides(), getDilations(), getPads());
}

int64_t ConvOp::getGroups() { return channelsOf(getInput()) / channelsOf(getWeights()); }

int64_t ConvOp::getMacs() {
  if (auto own = (*this)->getAttrOfType<IntegerAttr>(kMacs))
    return own.getInt();
  return product(shapeOf(getResult())) * product(shapeOf(getWeights()).drop_front());
}

int64_t MatMulOp::getMacs() { return product(shapeOf(getResult())) * channelsOf(getLhs()); }

Window PoolOp::getWindow() {
  return makeWindow(getKernel(), getStrides(), getDilations(), getPads());
}

bool PoolOp::accumulates() { return getCombine() == Combine::Add; }

bool ReduceOp::accumulates() {
  return getCombine() == Combine::Add || getCombine() == Combine::ArgMax;
}

int64_t ReduceOp::getCount() {
  return product(shapeOf(getInput())) / product(shapeOf(getResult()));
}

Dims ReduceOp::getAxes() {
  Dims axes = identityOrder(shapeOf(getInput()).size());
  llvm::erase_if(
      axes, [&](int64_t axis) { return shapeOf(getInput())[axis] == shapeOf(getResult())[axis]; });
  return axes;
}

bool PointwiseOp::canTranspose() { return isUniform(); }

StageSettings RescaleOp::getSettings() {
  return {getLeftShift(), getLow(), getHigh(), getAddAfter(), getZeroPoint()};
}

std::vector<Box> ConcatOp::getBoxes() {
  std::vector<Box> boxes;
  int64_t position = 0;
  for (Value part : getParts()) {
    boxes.emplace_back(Box::whole(shapeOf(part))).origin[getAxis()] = position;
    position += shapeOf(part)[getAxis()];
  }
  return boxes;
}

using View = std::optional<std::pair<Layout, int64_t>>;

View ReshapeOp::view(const Layout &layout) {
  std::optional<Layout> result = reshaped(layout, shapeOf(getResult()));
  return result ? View({*result, 0}) : std::nullopt;
}

View BroadcastOp::view(const Layout &layout) {
  return {{broadcasted(layout, shapeOf(getResult())), 0}};
}

View TransposeOp::view(const Layout &layout) { return {{transposed(layout, getOrder()), 0}}; }

View SliceOp::view(const Layout &layout) {
  return {{cropped(layout, shapeOf(getResult()), getSteps()), layout.offsetOf(getOrigin())}};
}

void SoftmaxOp::transposeAttributes(DimsRef order) { setAxis(inverseOrder(order)[getAxis()]); }

void ConcatOp::transposeAttributes(DimsRef order) { setAxis(inverseOrder(order)[getAxis()]); }

void PadOp::transposeAttributes(DimsRef order) { setOrigin(permuted(getOrigin(), order)); }

void SliceOp::transposeAttributes(DimsRef order) {
  setOrigin(permuted(getOrigin(), order));
  setSteps(permuted(getSteps(), order));
}

} // namespace dx::npu
