#include "dialects/npu/builder.h"

#include "support/error.h"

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

template <class Op, class... Arguments>
Value GraphBuilder::create(DimsRef shape, Arguments &&...arguments) {
  require(llvm::all_of(shape, [](int64_t size) { return size > 0; }),
          std::format("its result, {}, would be empty", shapeText(shape)));
  if (std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies<double>()) > 0x1p32)
    throw Error(std::format("its result, {}, is too large", shapeText(shape)),
                "no target's DRAM holds more than 2^32 values", "give the model smaller inputs");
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
  return DimsRef(shape) == shapeOf(input) ? input : create<ReduceOp>(shape, combine, input);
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

Value GraphBuilder::pin(Value value, int bits, std::optional<std::pair<float, float>> range) {
  Operation *op = value.getDefiningOp();
  op->setAttr(kBits, builder_.getI64IntegerAttr(bits));
  if (range)
    op->setAttr(kRange, builder_.getAttr<RangeAttr>(builder_.getDenseF32ArrayAttr(range->first),
                                                    builder_.getDenseF32ArrayAttr(range->second)));
  return value;
}

} // namespace dx::npu
