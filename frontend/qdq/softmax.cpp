// Finds a decomposed softmax again, since other compilers have their own way to compute one.
#include "frontend/qdq/exporter.h"

using namespace mlir;
using namespace dx::npu;

namespace dx::qdq {

/// The reduction along one axis that gives `value`, if there is one.
static ReduceOp reductionOf(Value value, Combine combine) {
  auto op = value ? value.getDefiningOp<ReduceOp>() : nullptr;
  return op && op.getCombine() == combine && op.getAxes().size() == 1 ? op : nullptr;
}

/// The stage that gives `value`, if it has no scale or bias, and applies this function.
static PointwiseOp stageOf(Value value, const Formula &function) {
  auto op = value.getDefiningOp<PointwiseOp>();
  return op && op.isUniform() && !op.getAddAfter() && Stage::of(op).wholeFunction() == function
             ? op
             : nullptr;
}

std::optional<View> writeSoftmax(BinaryOp op, Exporter &exporter) {
  PointwiseOp terms = stageOf(op.getLhs(), call("exp", min(Formula(), 0)));
  ReduceOp largest = terms ? reductionOf(terms.getAddend(), Combine::Max) : nullptr;
  if (op.getCombine() != Combine::Mul || !largest || largest.getInput() != terms.getInput() ||
      terms.getAddendScale().convertToFloat() != -1)
    return std::nullopt;
  auto length = static_cast<double>(largest.getCount());
  PointwiseOp inverse = stageOf(op.getRhs(), 1 / clamp(Formula(), 1, length));
  PointwiseOp total = inverse ? stageOf(inverse.getInput(), Formula()) : nullptr;
  ReduceOp sum = total ? reductionOf(total.getInput(), Combine::Add) : nullptr;
  if (!sum || inverse.getAddend() || total.getAddend() || sum.getInput() != terms ||
      sum.getAxes() != largest.getAxes())
    return std::nullopt;
  // Where the exported model rounds the terms, they must stay in sight.
  std::optional<Encoding> encoding = exporter.counterparts.encodingOf(terms);
  if (encoding && exporter.rounding.holds(*encoding))
    return std::nullopt;

  View logits = exporter.read(terms.getInputMutable());
  Dims axes = logits.axes();
  return View::of(exporter.writer.node("Softmax", {exporter.mover.arranged(logits, axes)},
                                       {integer("axis", positionOf(axes, sum.getAxes()[0]))}),
                  shapeOf(op), axes);
}

} // namespace dx::qdq
