#include "frontend/qdq/exporter.h"

using namespace mlir;
using namespace dx::npu;

namespace dx::qdq {

void Exporter::nameAfter(Value value) {
  StringRef name = tensorName(value);
  name.consume_back(":sums");
  writer.setStem(name.empty() ? "tensor" : name);
}

View Exporter::rounded(const View &view, const Encoding &encoding, bool isFixed) {
  bool isHeld = rounding.holds(encoding);
  // What the profile cannot hold stays float, unless the model itself rounds there.
  bool mustRound = encoding.isWhole() || (isFixed && encoding.isUniform());
  if ((!isHeld && !mustRound) || (view.encoding && view.encoding->matches(encoding)))
    return view;
  Dims axes = view.axes();
  std::string input = mover.arranged(view, axes);
  int64_t channels = positionOf(axes, std::ssize(view.shape()) - 1);
  View result = View::of(isHeld ? rounding.pair(input, encoding, channels)
                                : rounding.inFloat(input, encoding),
                         view.shape(), axes);
  if (isHeld && encoding.isUniform())
    result.encoding = encoding;
  return result;
}

void Exporter::store(Value value, const View &view) {
  std::optional<Encoding> encoding = counterparts.encodingOf(value);
  // Picked elements are rounded already. Only readers of per-tensor pairs want that said again.
  Operation *op = value.getDefiningOp();
  bool picks = onlyPicks(op) || isa_and_present<ConcatOp, SelectOp>(op);
  bool rounds = encoding && (!picks || (encoding->isUniform() && rounding.holds(*encoding)));
  keep(value, rounds ? rounded(view, *encoding, fixedEncodingOf(value).has_value()) : view);
}

View Exporter::viewOf(Value value) const {
  Tensor constant = constantOf(value);
  return constant ? View::of(constant) : views_.at(value);
}

View Exporter::read(OpOperand &operand) {
  View view = viewOf(operand.get());
  Value stored = counterparts.operandFor(operand);
  if (!stored)
    return view;
  Encoding encoding = Encoding::of(stored);
  if (Tensor integers = constantOf(stored); integers && view.constant) {
    auto held = rounding.held(integers, encoding);
    return held ? View::of(held->first, held->second) : view;
  }
  std::optional<Encoding> own = counterparts.encodingOf(operand.get());
  return own && own->matches(encoding) ? view : rounded(view, encoding, false);
}

View Exporter::byChannel(const char *op, const View &view, ArrayRef<float> numbers) {
  Dims shape = view.shape();
  Dims axes = view.axes();
  std::string input = mover.arranged(view, axes);
  std::string other =
      numbers.size() == 1
          ? writer.scalar(numbers[0])
          : mover.arranged(View::of(Tensor::of(numbers, withRank(shape.back(), shape.size()))),
                           axes);
  return View::of(writer.node(op, {input, other}), shape, axes);
}

std::vector<onnx::AttributeProto> windowAttributes(const Window &window, DimsRef pads) {
  std::vector attributes = {integers("kernel_shape", window.kernel),
                            integers("strides", window.stride), integers("pads", pads)};
  if (window.dilation != Window().dilation)
    attributes.push_back(integers("dilations", window.dilation));
  return attributes;
}

} // namespace dx::qdq
