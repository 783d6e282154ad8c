// The ONNX spelling of output stages, and of the ops that move data.
#include "frontend/qdq/exporter.h"
#include "frontend/qdq/functions.h"
#include "support/error.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace dx::npu;

namespace dx::qdq {
namespace {

View withAddend(const View &view, PointwiseOp op, Exporter &exporter) {
  View addend = exporter.read(op.getAddendMutable()[0]);
  float scale = op.getAddendScale().convertToFloat();
  if (std::abs(scale) != 1)
    addend = exporter.byChannel("Mul", addend, std::abs(scale));
  Dims axes = axesFor(shapeOf(op), {view, addend});
  return View::of(
      exporter.writer.node(scale < 0 ? "Sub" : "Add", {exporter.mover.arranged(view, axes),
                                                       exporter.mover.arranged(addend, axes)}),
      shapeOf(op), axes);
}

View write(PointwiseOp op, Exporter &exporter) {
  Stage stage = Stage::of(op);
  View view = isAccumulator(op.getInput())
                  ? writeSums(op.getInput().getDefiningOp(), stage, exporter)
                  : exporter.read(op.getInputMutable());
  exporter.nameAfter(op);
  if (stage.scale != Stage().scale)
    view = exporter.byChannel("Mul", view, stage.scale);
  if (stage.bias != Stage().bias)
    view = exporter.byChannel("Add", view, stage.bias);
  if (stage.addend && !stage.addAfter)
    view = withAddend(view, op, exporter);
  if (!stage.function.isIdentity()) {
    Dims axes = view.axes();
    view = View::of(writeFunction(exporter.writer, stage.function,
                                  exporter.mover.arranged(view, axes), permuted(shapeOf(op), axes)),
                    shapeOf(op), axes);
  }
  return stage.addAfter ? withAddend(view, op, exporter) : view;
}

View write(TransposeOp op, Exporter &exporter) {
  View view = exporter.read(op.getInputMutable());
  view.layout = transposed(view.layout, op.getOrder());
  return view;
}

/// How often each row and each column is repeated, if the op ends a nearest resize of an image.
std::optional<Dims> repeatsOf(ReshapeOp op) {
  auto broadcast = op.getInput().getDefiningOp<BroadcastOp>();
  if (!broadcast || shapeOf(op).size() != 4)
    return std::nullopt;
  // Along each axis of the result, the copies must be the innermost run.
  Layout source = broadcasted(Layout::rowMajor(shapeOf(broadcast.getInput())), shapeOf(broadcast));
  auto axes = reshapedInRuns(source, shapeOf(op));
  if (!axes)
    return std::nullopt;
  Dims repeats(4, 1);
  for (auto [axis, times] : llvm::zip(*axes, repeats))
    for (auto run : axis.leaves()) {
      if (run.size > 1 && run.stride != 0 && times > 1)
        return std::nullopt;
      times *= run.stride == 0 ? run.size : 1;
    }
  return repeats[0] == 1 && repeats[3] == 1 ? std::optional(repeats) : std::nullopt;
}

View writeUpsampling(ReshapeOp op, DimsRef repeats, Exporter &exporter) {
  Dims shape(shapeOf(op));
  for (auto [size, times] : llvm::zip(shape, repeats))
    size /= times;
  View source = exporter.read(op.getInput().getDefiningOp()->getOpOperand(0));
  Tensor scales = Tensor::of<int64_t>(permuted(repeats, kImageAxes)).cast(DType::F32);
  std::string result = exporter.writer.node(
      "Resize",
      {exporter.mover.arranged(exporter.mover.reshaped(source, shape), kImageAxes), "",
       exporter.writer.constant(scales)},
      {text("mode", "nearest"), text("coordinate_transformation_mode", "asymmetric"),
       text("nearest_mode", "floor")});
  return View::of(result, shapeOf(op), kImageAxes);
}

View write(ReshapeOp op, Exporter &exporter) {
  if (std::optional<Dims> repeats = repeatsOf(op))
    return writeUpsampling(op, *repeats, exporter);
  return exporter.mover.reshaped(exporter.read(op.getInputMutable()), shapeOf(op));
}

View write(BroadcastOp op, Exporter &exporter) {
  View input = exporter.read(op.getInputMutable());
  Dims axes = axesFor(shapeOf(op), input);
  return View::of(
      exporter.writer.node("Expand", {exporter.mover.arranged(input, axes),
                                      exporter.writer.list(permuted(shapeOf(op), axes))}),
      shapeOf(op), axes);
}

View write(SliceOp op, Exporter &exporter) {
  View input = exporter.read(op.getInputMutable());
  Dims axes = input.axes();
  Dims cut = axes;
  llvm::erase_if(cut, [&](int64_t axis) { return shapeOf(op)[axis] == input.shape()[axis]; });
  Dims ends;
  Dims positions;
  for (int64_t axis : cut) {
    ends.push_back(op.getOrigin()[axis] + (shapeOf(op)[axis] - 1) * op.getSteps()[axis] + 1);
    positions.push_back(positionOf(axes, axis));
  }
  Writer &writer = exporter.writer;
  return View::of(
      writer.node("Slice", {exporter.mover.arranged(input, axes),
                            writer.list(permuted(op.getOrigin(), cut)), writer.list(ends),
                            writer.list(positions), writer.list(permuted(op.getSteps(), cut))}),
      shapeOf(op), axes);
}

View write(ConcatOp op, Exporter &exporter) {
  auto parts = llvm::map_to_vector<2>(op->getOpOperands(),
                                      [&](OpOperand &part) { return exporter.read(part); });
  Dims axes = axesFor(shapeOf(op), parts);
  auto inputs = llvm::map_to_vector(
      parts, [&](const View &part) { return exporter.mover.arranged(part, axes); });
  return View::of(
      exporter.writer.node("Concat", inputs, {integer("axis", positionOf(axes, op.getAxis()))}),
      shapeOf(op), axes);
}

View write(SelectOp op, Exporter &exporter) {
  std::array operands = {exporter.viewOf(op.getCondition()), exporter.read(op.getOnTrueMutable()),
                         exporter.read(op.getOnFalseMutable())};
  Dims axes = axesFor(shapeOf(op), operands);
  auto inputs = llvm::map_to_vector(
      operands, [&](const View &operand) { return exporter.mover.arranged(operand, axes); });
  inputs[0] = exporter.writer.cast(inputs[0], onnx::TensorProto::BOOL);
  return View::of(exporter.writer.node("Where", inputs), shapeOf(op), axes);
}

std::string indicesOf(GatherOp op, Exporter &exporter) {
  Formula inside = clamp(Formula(), 0, static_cast<double>(shapeOf(op.getInput())[1] - 1));
  if (Tensor constant = constantOf(op.getIndices())) {
    constant = constant.clone();
    inside.apply(constant.values<float>());
    return exporter.writer.constant(constant.cast(DType::I64));
  }
  std::string indices = exporter.mover.arranged(exporter.viewOf(op.getIndices()), 0);
  return exporter.writer.cast(
      writeFunction(exporter.writer, inside, indices, shapeOf(op.getIndices())),
      onnx::TensorProto::INT64);
}

View write(GatherOp op, Exporter &exporter) {
  View table = exporter.read(op.getInputMutable());
  Dims axes = including(table.axes(), 1);
  return View::of(exporter.writer.node(
                      "Gather", {exporter.mover.arranged(table, axes), indicesOf(op, exporter)},
                      {integer("axis", positionOf(axes, 1))}),
                  shapeOf(op), axes);
}

} // namespace

View writeOp(Operation *op, Exporter &exporter) {
  return TypeSwitch<Operation *, View>(op)
      .Case<BroadcastOp, ConcatOp, GatherOp, PointwiseOp, ReshapeOp, SelectOp, SliceOp,
            TransposeOp>([&](auto known) { return write(known, exporter); })
      .Case<PoolOp, ReduceOp>([&](auto fold) {
        Stage none;
        return writeFold(fold, none, exporter);
      })
      .Case([](KernelOp) -> View {
        throw Error("ONNX cannot say what a kernel's commands compute", "",
                    "export the model without its kernels");
      })
      .Default([](Operation *other) -> View {
        throw Error(
            std::format("the QDQ export cannot take {}", other->getName().getStringRef().str()), "",
            "run the earlier passes first");
      });
}

} // namespace dx::qdq
