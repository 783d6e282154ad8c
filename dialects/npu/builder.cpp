#include "dialects/npu/builder.h"

#include "support/error.h"
#include "support/limits.h"

using namespace mlir;

namespace dx::npu {

static void require(bool holds, const std::string &cause) {
  if (!holds)
    throw Error("its shapes do not fit together", cause,
                "check the input shapes that you gave, and that ONNX Runtime runs the model");
}

Dims broadcastShape(DimsRef a, DimsRef b) {
  size_t rank = std::max(a.size(), b.size());
  Dims shape = withRank(a, rank);
  for (auto [size, other] : llvm::zip(shape, withRank(b, rank))) {
    require(size == other || size == 1 || other == 1,
            std::format("{} and {} do not broadcast", shapeText(a), shapeText(b)));
    size = size == 1 ? other : size;
  }
  return shape;
}

Stage Stage::of(PointwiseOp op) {
  return {op.getFunction(),
          op.getScale(),
          op.getBias(),
          op.getAddend(),
          op.getAddendScale().convertToFloat(),
          op.getAddAfter()};
}

Formula Stage::wholeFunction() const {
  Formula x;
  x = scale[0] == 1 ? x : x * scale[0];
  return function.of(bias[0] == 0 ? x : x + bias[0]);
}

template <class Op, class... Arguments>
Value GraphBuilder::create(DimsRef shape, Arguments &&...arguments) {
  require(llvm::all_of(shape, [](int64_t size) { return size > 0; }),
          std::format("its result, {}, would be empty", shapeText(shape)));
  checkSize("its result", shape);
  return builder_.create<Op>(location_, RankedTensorType::get(shape, builder_.getF32Type()),
                             std::forward<Arguments>(arguments)...);
}

Value GraphBuilder::constant(const Tensor &tensor, Type type) {
  ElementsAttr value = attributeOf(builder_.getContext(), tensor);
  return builder_.create<ConstantOp>(location_, type ? type : value.getType(), value);
}

Value GraphBuilder::reshape(Value input, DimsRef shape) {
  require(product(shape) == product(shapeOf(input)),
          std::format("{} cannot become {}", shapeText(shapeOf(input)), shapeText(shape)));
  if (shapeOf(input) == shape)
    return input;
  if (Tensor tensor = constantOf(input))
    return constant(tensor.reshape(shape));
  if (auto earlier = input.getDefiningOp<ReshapeOp>())
    return reshape(earlier.getInput(), shape);
  return create<ReshapeOp>(shape, input);
}

Value GraphBuilder::broadcast(Value input, DimsRef shape) {
  require(DimsRef(broadcastShape(shapeOf(input), shape)) == shape,
          std::format("{} does not broadcast to {}", shapeText(shapeOf(input)), shapeText(shape)));
  input = reshape(input, withRank(shapeOf(input), shape.size()));
  return shapeOf(input) == shape ? input : create<BroadcastOp>(shape, input);
}

Value GraphBuilder::transpose(Value input, DimsRef order) {
  Dims identity = identityOrder(shapeOf(input).size());
  require(std::ranges::is_permutation(order, identity), "its order does not name each axis once");
  if (order == DimsRef(identity))
    return input;
  if (Tensor tensor = constantOf(input))
    return constant(tensor.transpose(order));
  if (auto earlier = input.getDefiningOp<TransposeOp>())
    return transpose(earlier.getInput(), permuted(earlier.getOrder(), order));
  return create<TransposeOp>(permuted(shapeOf(input), order), input, order);
}

Value GraphBuilder::slice(Value input, const Box &box, DimsRef steps) {
  if (box == Box::whole(shapeOf(input)))
    return input;
  if (Tensor tensor = constantOf(input))
    return constant(tensor.slice(box, steps));
  return create<SliceOp>(box.shape, input, box.origin,
                         steps.empty() ? Dims(box.shape.size(), 1) : Dims(steps));
}

Value GraphBuilder::slice(Value input, size_t axis, int64_t first, int64_t count, int64_t step) {
  Box box = Box::whole(shapeOf(input));
  require(first >= 0 && first + (count - 1) * step < box.shape[axis],
          std::format("it reaches past the end of axis {} of {}", axis, shapeText(box.shape)));
  Dims steps(box.shape.size(), 1);
  box.origin[axis] = first;
  box.shape[axis] = count;
  steps[axis] = step;
  return slice(input, box, steps);
}

Value GraphBuilder::concat(ValueRange parts, size_t axis) {
  require(!parts.empty(), "it has nothing to join");
  if (parts.size() == 1)
    return parts[0];
  Dims shape(shapeOf(parts[0]));
  for (Value part : parts.drop_front()) {
    Dims expected = shape;
    expected[axis] = shapeOf(part).size() == shape.size() ? shapeOf(part)[axis] : 0;
    require(shapeOf(part) == DimsRef(expected),
            std::format("{} cannot join {} along axis {}", shapeText(shapeOf(part)),
                        shapeText(shapeOf(parts[0])), axis));
    shape[axis] += expected[axis];
  }
  return create<ConcatOp>(shape, parts, axis);
}

Value GraphBuilder::gather(Value input, size_t axis, Value indices) {
  DimsRef before = shapeOf(input).take_front(axis);
  DimsRef after = shapeOf(input).drop_front(axis + 1);
  int64_t count = product(shapeOf(indices));
  Value table = reshape(input, {product(before), shapeOf(input)[axis], product(after)});
  Value rows = create<GatherOp>(replaced(shapeOf(table), 1, count), table, reshape(indices, count));
  return reshape(rows, joined({before, shapeOf(indices), after}));
}

Value GraphBuilder::filter(Value blocks, int32_t threshold) {
  return create<FilterOp>(replaced(shapeOf(blocks), 1, shapeOf(blocks)[1] + 1), blocks, threshold);
}

Value GraphBuilder::pad(Value input, DimsRef before, DimsRef after, float value) {
  Dims shape(shapeOf(input));
  for (auto [size, first, last] : llvm::zip_equal(shape, before, after))
    size += first + last;
  return DimsRef(shape) == shapeOf(input) ? input
                                          : create<PadOp>(shape, input, before, APFloat(value));
}

static Dims padsOf(const Window &window, Window::Pair padAfter) {
  return {window.padBefore[0], window.padBefore[1], padAfter[0], padAfter[1]};
}

Value GraphBuilder::conv(Value image, Value weights, const Window &window, Window::Pair padAfter) {
  int64_t outputs = shapeOf(weights)[0];
  int64_t groups = channelsOf(image) / channelsOf(weights);
  require(channelsOf(image) % channelsOf(weights) == 0 && outputs % groups == 0,
          std::format("its input has {} channels, and its weights take {} to {}", channelsOf(image),
                      channelsOf(weights), outputs));
  Dims shape = windowedShape(shapeOf(image), window, padsOf(window, padAfter));
  shape[3] = outputs;
  return create<ConvOp>(shape, image, weights, window.stride, window.dilation,
                        padsOf(window, padAfter));
}

Value GraphBuilder::pool(Combine combine, Value image, const Window &window,
                         Window::Pair padAfter) {
  Dims pads = padsOf(window, padAfter);
  return create<PoolOp>(windowedShape(shapeOf(image), window, pads), combine, image, window.kernel,
                        window.stride, window.dilation, pads);
}

Value GraphBuilder::matmul(Value lhs, Value rhs) {
  DimsRef a = shapeOf(lhs);
  DimsRef b = shapeOf(rhs);
  require(a[2] == b[1], std::format("{} cannot multiply {}", shapeText(a), shapeText(b)));
  return create<MatMulOp>({a[0], a[1], b[2]}, lhs, rhs);
}

Value GraphBuilder::reduce(Combine combine, Value input, DimsRef axes) {
  Dims shape(shapeOf(input));
  for (int64_t axis : axes)
    shape[axis] = 1;
  bool isIdle = DimsRef(shape) == shapeOf(input) && combine != Combine::ArgMax;
  return isIdle ? input : create<ReduceOp>(shape, combine, input);
}

Value GraphBuilder::resize(Value input, size_t axis, DimsRef positions, const Tensor &weights) {
  DimsRef shape = shapeOf(input);
  Dims image = {product(shape.take_front(axis)), shape[axis],
                product(shape.drop_front(axis + 1).drop_back()), shape.back()};
  Value rows = reshape(input, image);
  Value result =
      create<ResizeOp>(replaced(image, 1, weights.size(0)), rows, constant(weights), positions);
  return reshape(result, replaced(shape, axis, weights.size(0)));
}

Value GraphBuilder::softmax(Value input, size_t axis) {
  return create<SoftmaxOp>(shapeOf(input), input, axis);
}

Value GraphBuilder::pointwise(Value input, const Stage &stage) {
  auto compact = [](ArrayRef<float> values) {
    return llvm::all_equal(values) ? values.take_front() : values;
  };
  return create<PointwiseOp>(shapeOf(input), input, stage.addend, stage.function,
                             compact(stage.scale), compact(stage.bias),
                             APFloat(stage.addend ? stage.addendScale : 1),
                             stage.addend && stage.addAfter);
}

Value GraphBuilder::map(Value input, const Formula &function) {
  Tensor tensor = constantOf(input);
  if (!tensor)
    return pointwise(input, {function});
  tensor = tensor.clone();
  function.apply(tensor.values<float>());
  return constant(tensor);
}

Value GraphBuilder::binary(Combine combine, Value lhs, Value rhs) {
  Dims shape = broadcastShape(shapeOf(lhs), shapeOf(rhs));
  lhs = reshape(lhs, withRank(shapeOf(lhs), shape.size()));
  rhs = reshape(rhs, withRank(shapeOf(rhs), shape.size()));
  return create<BinaryOp>(shape, combine, lhs, rhs);
}

Value GraphBuilder::select(Value condition, Value onTrue, Value onFalse) {
  Dims shape =
      broadcastShape(shapeOf(condition), broadcastShape(shapeOf(onTrue), shapeOf(onFalse)));
  if (Tensor flags = constantOf(condition); flags && llvm::all_equal(flags.values<float>()))
    return broadcast(*flags.data<float>() != 0 ? onTrue : onFalse, shape);
  std::array operands = {condition, onTrue, onFalse};
  for (Value &operand : operands)
    operand = reshape(operand, withRank(shapeOf(operand), shape.size()));
  return create<SelectOp>(shape, operands[0], operands[1], operands[2]);
}

Value GraphBuilder::pin(Value value, int bits, std::optional<std::pair<float, float>> range) {
  setBits(value, bits);
  if (range)
    setRange(value, range->first, range->second);
  return value;
}

Value GraphBuilder::widen(Value value, int bits) {
  if (value.getDefiningOp<ConstantOp>() || bitsOf(originOf(value)) >= bits)
    return value;
  return pin(pointwise(value, {}), bits);
}

Value GraphBuilder::encode(Value input, const Encoding &encoding, const Stage &stage) {
  Value result = pointwise(input, stage);
  fixEncoding(result, encoding);
  return result;
}

Value GraphBuilder::steep(Value input, const Formula &function) {
  // A function of a steep function joins it, as 1 / x does a root.
  Value source = input;
  for (PointwiseOp stage;
       !isPinned(source) && (stage = source.getDefiningOp<PointwiseOp>()) && !stage.getAddend();)
    source = stage.getInput();
  bool joins = bitsOf(source) == 32 && !fixedEncodingOf(source);
  return map(joins ? input : widen(input, 32), function);
}

void countMacsAs(Value sums, int64_t macs) {
  sums.getDefiningOp()->setAttr(kMacs, Builder(sums.getContext()).getI64IntegerAttr(macs));
}

void takeChannelsLast(BlockArgument input) {
  auto atStart = OpBuilder::atBlockBegin(input.getOwner());
  Dims order = channelsLastOrder(shapeOf(input).size());
  input.setType(cast<ShapedType>(input.getType()).clone(permuted(shapeOf(input), order)));
  Value original = GraphBuilder(atStart, input.getLoc()).transpose(input, inverseOrder(order));
  input.replaceAllUsesExcept(original, original.getDefiningOp());
  cast<func::FuncOp>(input.getOwner()->getParentOp())
      .setArgAttr(input.getArgNumber(), kChannelsLast, atStart.getUnitAttr());
}

} // namespace dx::npu
