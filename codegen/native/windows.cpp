#include "codegen/native/windows.h"

#include "codegen/native/lowering.h"
#include "codegen/native/packing.h"
#include "codegen/native/strips.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

enum WindowLoop : uint8_t { kImage, kRow, kColumn, kGroup, kOutput, kInput };

void finishImage(Lowering &lowering, Layer &layer, AxisMap channels) {
  lowering.finish(layer, {lowering.result(), {{kImage}, {kRow}, {kColumn}, channels}},
                  lowering.addend());
}

/// Starts a layer with the loops over pixels, and the image as its input.
Layer &slideWindows(Lowering &lowering, Command command, const Placement &image, DimsRef result,
                    AxisMap channels, int64_t pixels = 1) {
  Stream input{image, {{kImage}, {}, {}, channels}};
  Window &window = command.window;
  for (int axis : {0, 1}) {
    // A window of one tap skips pixels, which then need not be loaded.
    int64_t outputs = result[axis + 1];
    if (window.kernel[axis] == 1 && (axis == 0 || pixels == 1) && window.padBefore[axis] == 0 &&
        window.span(axis, outputs) <= image.layout.size(axis + 1)) {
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
  layer.pixelsAtOnce = pixels;
  layer.nest.loops = {{result[0], 1, 1},
                      {result[1]},
                      {.extent = result[2], .granule = pixels, .stripeUnit = pixels}};
  layer.nest.firstChannelLoop = kGroup;
  layer.addInput(Slot::Input, input);
  return layer;
}

Command productOf(ConvOp op, Opcode opcode) {
  return {.engine = Engine::Matrix,
          .opcode = opcode,
          .window = op.getWindow(),
          .otherZero = Encoding::of(op.getWeights()).zero(0)};
}

ThinLayer thinLayerOf(ConvOp op, Lowering &lowering) {
  return {op.getWindow(), lowering.bestCopyOf(op.getInput()), npu::dtypeOf(op.getWeights()),
          lowering.result(), lowering.addend()};
}

void lowerDepthwise(ConvOp op, Lowering &lowering) {
  const Target &target = lowering.target();
  Placement input = lowering.bestCopyOf(op.getInput());
  Placement result = lowering.result();
  int64_t pixels = chooseDepthwisePixels(thinLayerOf(op, lowering), target, lowering.machine());
  Layer &layer = slideWindows(lowering, productOf(op, Opcode::Depthwise), input, shapeOf(op),
                              {kGroup}, pixels);
  layer.nest.loops.push_back({.extent = channelsOf(op),
                              .granule = target.matrix_outputs(),
                              .smallestTile = pixels > 1 ? channelsOf(op) : 1});
  AxisMap channels = pixels > 1 ? AxisMap() : AxisMap{kGroup};
  layer.addInput(Slot::Other, {lowering.repeated(op.getWeights(), pixels), {channels, {}, {}, {}}});
  lowering.addZeroPoints(layer, op.getInput(), channels, pixels);
  lowering.finish(layer, {result, {{kImage}, {kRow}, {kColumn}, {kGroup}}}, lowering.addend(),
                  pixels);
}

/// Chooses a packing, and makes the dense copies that it needs.
Packing pack(ConvOp op, Lowering &lowering) {
  std::optional<Placement> addend = lowering.addend();
  if (addend && llvm::is_contained(DimsRef(addend->layout.strides()).take_back(2), 0))
    return {};
  Packing packing = choosePacking(thinLayerOf(op, lowering), lowering.target(), lowering.machine());
  if (packing.denseInput)
    lowering.makeDense(op.getInput());
  if (packing.denseOutput)
    lowering.makeResultDense();
  if (packing.denseAddend)
    lowering.makeAddendDense();
  return packing;
}

void lowerPacked(ConvOp op, const Tensor &weights, int64_t pixels, Lowering &lowering) {
  Command command = productOf(op, Opcode::Dense);
  Layer &layer =
      slideWindows(lowering, command, lowering.bestCopyOf(op.getInput()), shapeOf(op), {}, pixels);
  layer.nest.loops.push_back({.extent = channelsOf(op), .smallestTile = channelsOf(op)});
  layer.addInput(Slot::Other,
                 {lowering.constant(packedWeights(weights, op.getWindow(), pixels,
                                                  static_cast<int32_t>(command.otherZero))),
                  {{}, {}, {}, {}}});
  lowering.addZeroPoints(layer, op.getInput(), {});
  lowering.finish(layer, {lowering.result(), {{kImage}, {kRow}, {kColumn}, {kGroup}}},
                  lowering.addend(), pixels);
}

void lowerDense(ConvOp op, const Placement &weights, Lowering &lowering) {
  const Target &target = lowering.target();
  int64_t inputs = weights.layout.size(3);
  int64_t groups = channelsOf(op.getInput()) / inputs;
  int64_t outputs = channelsOf(op) / groups;
  AxisMap inputChannels{.loop = kGroup, .step = inputs, .inner = kInput};
  AxisMap outputChannels{.loop = kGroup, .step = outputs, .inner = kOutput};
  Layer &layer = slideWindows(lowering, productOf(op, Opcode::Dense),
                              lowering.bestCopyOf(op.getInput()), shapeOf(op), inputChannels);
  layer.nest.loops.append(
      {{groups}, {outputs, target.matrix_outputs()}, {inputs, target.matrix_inputs()}});
  layer.nest.partialType = npu::dtypeOf(op.getResult());
  layer.addInput(Slot::Other, {weights, {outputChannels, {}, {}, {kInput}}});
  lowering.addZeroPoints(layer, op.getInput(), inputChannels);
  finishImage(lowering, layer, outputChannels);
}

Layer &addPool(PoolOp op, Lowering &lowering, const Window &window, const Placement &input,
               const Placement &result) {
  Command command{.engine = Engine::Vector,
                  .opcode = Opcode::Pool,
                  .combine = op.getCombine(),
                  .window = window};
  Layer &layer = slideWindows(lowering, command, input, result.layout.shape(), {kGroup});
  layer.nest.loops.push_back({channelsOf(op), lowering.target().vector_lanes()});
  layer.nest.output = {result, {{kImage}, {kRow}, {kColumn}, {kGroup}}};
  return layer;
}

} // namespace

void lowerOp(ConvOp op, Lowering &lowering) {
  int64_t groups = op.getGroups();
  if (channelsOf(op.getWeights()) == 1 && channelsOf(op) == groups)
    return lowerDepthwise(op, lowering);
  Tensor weights = constantOf(op.getWeights());
  int64_t merged = chooseMergedGroups(weights.shape(), groups, product(shapeOf(op).slice(1, 2)),
                                      lowering.target(), lowering.machine());
  if (merged > 1)
    weights = mergedWeights(weights, groups, merged, Encoding::of(op.getWeights()).zero(0));
  Packing packing = merged == groups ? pack(op, lowering) : Packing();
  if (packing.strips)
    lowerOnStrips(op, weights, packing.pixels, lowering);
  else if (packing.pixels > 1)
    lowerPacked(op, weights, packing.pixels, lowering);
  else
    lowerDense(op, merged > 1 ? lowering.constant(weights) : lowering.placementOf(op.getWeights()),
               lowering);
}

void lowerOp(PoolOp op, Lowering &lowering) {
  Window window = op.getWindow();
  Placement input = lowering.placementOf(op.getInput());
  // The largest of a window is the largest of its rows' largest. That may take fewer taps.
  int64_t apart = window.kernel[0] + window.kernel[1] * window.stride[0];
  if (!op.accumulates() && 4 * apart < 3 * window.taps()) {
    Window rows{{window.kernel[0], 1},
                {window.stride[0], 1},
                {window.dilation[0], 1},
                {window.padBefore[0], 0}};
    Window columns{{1, window.kernel[1]},
                   {1, window.stride[1]},
                   {1, window.dilation[1]},
                   {0, window.padBefore[1]}};
    Placement between =
        lowering.scratch(input.type, replaced(shapeOf(op), 1, input.layout.size(1)));
    addPool(op, lowering, columns, input, between).command.stage = {};
    input = between;
    window = rows;
  }
  Layer &layer = addPool(op, lowering, window, input, lowering.result());
  if (op.accumulates())
    lowering.addZeroPoints(layer, op.getInput(), {kGroup});
  finishImage(lowering, layer, {kGroup});
}

void lowerOp(ResizeOp op, Lowering &lowering) {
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

} // namespace dx
