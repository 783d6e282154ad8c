// The loops and the command of each integer op of `npu`.
#include "codegen/native/lowering.h"
#include "codegen/passes.h"
#include "dialects/npu/models.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

/// The loops of the ops that slide windows, and of matrix products.
enum WindowLoop : uint8_t { kImage, kRow, kColumn, kGroup, kOutput, kInput };

/// Starts a layer with the loops over pixels, and the image as its input.
Layer &slideWindows(Lowering &lowering, Command command, Value image, Value result,
                    AxisMap channels) {
  Stream input{lowering.placementOf(image), {{kImage}, {}, {}, channels}};
  Window &window = command.window;
  for (int axis : {0, 1}) {
    // A window of one tap skips pixels, which then need not be loaded.
    int64_t outputs = shapeOf(result)[axis + 1];
    if (window.kernel[axis] == 1 && window.padBefore[axis] == 0 &&
        window.span(axis, outputs) <= shapeOf(image)[axis + 1]) {
      Dims shape = input.home.layout.shape();
      Dims steps(shape.size(), 1);
      shape[axis + 1] = outputs;
      steps[axis + 1] = std::exchange(window.stride[axis], 1);
      input.home.layout = cropped(input.home.layout, shape, steps);
    }
    input.axes[axis + 1] = {kRow + axis, window.stride[axis], window.span(axis, 1),
                            window.padBefore[axis]};
  }
  Layer &layer = lowering.addLayer(command);
  layer.slidesWindows = true;
  layer.nest.loops = {{shapeOf(result)[0], 1, 1}, {shapeOf(result)[1]}, {shapeOf(result)[2]}};
  layer.nest.firstChannelLoop = kGroup;
  layer.addInput(Slot::Input, input);
  return layer;
}

void finishImage(Lowering &lowering, Layer &layer, AxisMap channels) {
  lowering.finish(layer, {lowering.result(), {{kImage}, {kRow}, {kColumn}, channels}},
                  lowering.addend());
}

void lower(ConvOp op, Lowering &lowering) {
  const Target &target = lowering.target();
  int64_t groups = op.getGroups();
  int64_t inputs = channelsOf(op.getWeights());
  int64_t outputs = channelsOf(op) / groups;
  bool depthwise = inputs == 1 && outputs == 1;
  AxisMap inputChannels{.loop = kGroup, .step = inputs, .inner = kInput};
  AxisMap outputChannels{.loop = kGroup, .step = outputs, .inner = kOutput};

  Layer &layer = slideWindows(lowering,
                              {.engine = Engine::Matrix,
                               .opcode = depthwise ? Opcode::Depthwise : Opcode::Dense,
                               .window = op.getWindow(),
                               .otherZero = Encoding::of(op.getWeights()).zero(0)},
                              op.getInput(), op, inputChannels);
  layer.nest.loops.append({{groups, depthwise ? target.matrix_outputs() : 1},
                           {outputs, target.matrix_outputs()},
                           {inputs, target.matrix_inputs()}});
  layer.nest.partialType = npu::dtypeOf(op.getResult());
  layer.addInput(Slot::Other,
                 {lowering.placementOf(op.getWeights()), {outputChannels, {}, {}, {kInput}}});
  lowering.addZeroPoints(layer, op.getInput(), inputChannels);
  finishImage(lowering, layer, outputChannels);
}

void lower(PoolOp op, Lowering &lowering) {
  Command command{.engine = Engine::Vector,
                  .opcode = Opcode::Pool,
                  .combine = op.getCombine(),
                  .window = op.getWindow()};
  Layer &layer = slideWindows(lowering, command, op.getInput(), op, {kGroup});
  layer.nest.loops.push_back({channelsOf(op), lowering.target().vector_lanes()});
  if (op.accumulates())
    lowering.addZeroPoints(layer, op.getInput(), {kGroup});
  finishImage(lowering, layer, {kGroup});
}

void lower(MatMulOp op, Lowering &lowering) {
  enum : uint8_t { kBatch, kRows, kColumns, kDepth };
  const Target &target = lowering.target();
  // Each matrix is an image of one row, and the second is a filter of one tap.
  auto asImage = [](const Placement &matrices) {
    Dims shape = matrices.layout.shape();
    return matrices.with(reshaped(matrices.layout, {shape[0], 1, 1, shape[1], shape[2]}).value());
  };
  Placement filter = asImage(lowering.placementOf(op.getRhs()));
  filter.layout = transposed(filter.layout, {0, 4, 1, 2, 3});

  Layer &layer = lowering.addLayer({.engine = Engine::Matrix,
                                    .opcode = Opcode::Dense,
                                    .otherZero = Encoding::of(op.getRhs()).zero(0)});
  DimsRef shape = shapeOf(op);
  layer.nest.loops = {{shape[0], 1, 1},
                      {shape[1], target.matrix_inputs()},
                      {shape[2], target.matrix_outputs()},
                      {channelsOf(op.getLhs()), target.matrix_inputs()}};
  layer.nest.firstChannelLoop = kColumns;
  layer.nest.partialType = npu::dtypeOf(op.getResult());
  layer.addInput(Slot::Input, {asImage(lowering.placementOf(op.getLhs())),
                               {{kBatch}, {}, {}, {kRows}, {kDepth}}});
  layer.addInput(Slot::Other,
                 {filter, {{kBatch}, {kColumns}, {}, {}, {kDepth}}, /*keepsOrder=*/true});
  lowering.addZeroPoints(layer, op.getLhs(), {kDepth});
  std::optional<Placement> addend = lowering.addend();
  lowering.finish(layer, {asImage(lowering.result()), {{kBatch}, {}, {}, {kRows}, {kColumns}}},
                  addend ? std::optional(asImage(*addend)) : std::nullopt);
}

/// A command has three axes beside the channels. If the reduced axes do not merge into so few, the
/// input is copied with them side by side, where they merge into one.
Placement reducibleInput(ReduceOp op, Lowering &lowering) {
  Placement input = lowering.placementOf(op.getInput());
  if (input.layout.rank() <= Operand::kRank)
    return input;
  Dims order = identityOrder(input.layout.rank());
  auto reduced = std::ranges::stable_partition(order.begin(), order.end() - 1,
                                               [&](int64_t axis) { return shapeOf(op)[axis] > 1; });
  Layout merged = transposed(input.layout, Dims(reduced.begin(), reduced.end()));
  coalesceTogether({&merged});
  if (merged.rank() < Operand::kRank)
    return input;
  Placement copy = lowering.copyOf(input.with(transposed(input.layout, order)));
  return copy.with(transposed(copy.layout, inverseOrder(order)));
}

void lower(ReduceOp op, Lowering &lowering) {
  lowering.addElementwise(
      {.engine = Engine::Vector, .opcode = Opcode::Reduce, .combine = op.getCombine()},
      reducibleInput(op, lowering), shapeOf(op.getInput()));
}

void lower(BinaryOp op, Lowering &lowering) {
  lowering.addElementwise({.engine = Engine::Vector,
                           .opcode = Opcode::Elementwise,
                           .combine = op.getCombine(),
                           .inputZero = Encoding::of(op.getLhs()).zero(0),
                           .otherZero = Encoding::of(op.getRhs()).zero(0)},
                          {lowering.placementOf(op.getLhs()), lowering.placementOf(op.getRhs())},
                          shapeOf(op));
}

void lower(RescaleOp op, Lowering &lowering) {
  lowering.addElementwise({.engine = Engine::Vector, .opcode = Opcode::Copy},
                          lowering.placementOf(op.getInput()), shapeOf(op));
}

void lower(SelectOp op, Lowering &lowering) {
  lowering.addElementwise({.engine = Engine::Vector, .opcode = Opcode::Select},
                          {lowering.placementOf(op.getOnTrue()),
                           lowering.placementOf(op.getOnFalse()),
                           lowering.placementOf(op.getCondition())},
                          shapeOf(op));
}

void lower(ResizeOp op, Lowering &lowering) {
  Layer &layer = lowering.addLayer({.engine = Engine::Vector, .opcode = Opcode::Resize});
  DimsRef shape = shapeOf(op);
  layer.nest.loops = {
      {shape[0]}, {shape[1]}, {shape[2]}, {shape[3], lowering.target().vector_lanes()}};
  layer.nest.firstChannelLoop = kGroup;
  AxisMap rows{.loop = kRow, .span = channelsOf(op.getWeights()), .positions = op.getPositions()};
  layer.addInput(Slot::Input,
                 {lowering.placementOf(op.getInput()), {{kImage}, rows, {kColumn}, {kGroup}}});
  layer.addInput(Slot::Other, {lowering.constant(rowsOf(op)), {{kRow}, {}}});
  finishImage(lowering, layer, {kGroup});
}

void lower(GatherOp op, Lowering &lowering) {
  enum : uint8_t { kTable, kIndex, kEntry };
  Placement table = lowering.placementOf(op.getInput());
  if (channelsOf(op) > 1 && table.layout.stride(kEntry) != 1)
    table = lowering.copyOf(table);
  Layer &layer = lowering.addLayer({.engine = Engine::Load, .opcode = Opcode::Gather});
  DimsRef shape = shapeOf(op);
  layer.nest.loops = {{shape[0]}, {shape[1]}, {shape[2], lowering.target().dram_burst_bytes()}};
  layer.nest.firstChannelLoop = kEntry;
  layer.table = {table, {{kTable}, {}, {kEntry}}};
  layer.addInput(Slot::Other, {lowering.placementOf(op.getIndices()), {{kIndex}}});
  lowering.finish(layer, {lowering.result(), {{kTable}, {kIndex}, {kEntry}}}, std::nullopt);
}

void lower(FilterOp op, Lowering &lowering) {
  Layer &layer = lowering.addLayer(
      {.engine = Engine::Vector, .opcode = Opcode::Filter, .stage = {.low = op.getThreshold()}});
  layer.nest.loops = {{shapeOf(op)[0]}};
  layer.addInput(Slot::Input, {lowering.placementOf(op.getInput()), {{0}, {}, {}}});
  lowering.finish(layer, {lowering.result(), {{0}, {}, {}}}, std::nullopt);
}

void lower(HostOp op, Lowering &lowering) { lowering.callHost(op); }

/// Whether loading the value through this view would break it into runs of single elements.
bool scatters(Value value, const Layout &view) {
  Layout merged = view;
  coalesceTogether({&merged});
  // The second operand of a product can be read transposed.
  auto readsTransposed = [](OpOperand &use) {
    return isa<MatMulOp>(use.getOwner()) && use.getOperandNumber() == 1;
  };
  return merged.strides().back() > 1 && llvm::is_contained(merged.strides(), 1) &&
         !llvm::all_of(value.getUses(), readsTransposed);
}

template <class Op>
  requires(Op::template hasTrait<npu::ViewOp::Trait>())
void lower(Op op, Lowering &lowering) {
  Placement input = lowering.placementOf(op.getInput());
  if (!op.view(input.layout))
    input = lowering.copyOf(input);
  auto [layout, offset] = op.view(input.layout).value();
  if (scatters(op, layout))
    lowering.move(input.with(layout, offset), lowering.result());
  else
    lowering.alias(op, input.with(layout, offset));
}

void lower(ConcatOp op, Lowering &lowering) {
  for (auto [part, box] : llvm::zip(op.getParts(), op.getBoxes()))
    lowering.move(lowering.placementOf(part), lowering.result().slice(box));
}

template <class Op>
struct Model : Lowerable::ExternalModel<Model<Op>, Op> {
  void lower(Operation *op, Lowering &lowering) const { dx::lower(cast<Op>(op), lowering); }
};

} // namespace

void registerLowering(DialectRegistry &registry) {
  attachModels<Model, BinaryOp, BroadcastOp, ConcatOp, ConvOp, FilterOp, GatherOp, HostOp, MatMulOp,
               PoolOp, ReduceOp, RescaleOp, ReshapeOp, ResizeOp, SelectOp, SliceOp, TransposeOp>(
      registry);
}

} // namespace dx
