#include "codegen/native/strips.h"

#include "codegen/native/lowering.h"
#include "codegen/native/packing.h"

using namespace dx::npu;

namespace dx {

Window windowOnStrips(const Window &window) {
  return {.kernel = {1, window.kernel[0]},
          .stride = {1, window.stride[0]},
          .padBefore = {0, window.padBefore[0]}};
}

/// The image as a matrix with a row for each of its own. It has zeros at its sides, as far as the
/// windows reach: a strip's width is no axis that the engine could pad.
static Placement paddedRows(ConvOp op, Lowering &lowering) {
  Placement image = lowering.bestCopyOf(op.getInput());
  int64_t rows = image.layout.size(1);
  int64_t channels = image.layout.size(3);
  int64_t left = op.getWindow().padBefore[1];
  Span inside{left, left + image.layout.size(2)};
  int64_t width = std::max(inside.end, op.getWindow().span(1, shapeOf(op)[2]));
  image.layout = Layout::rowMajor({rows, inside.size() * channels});
  // Even with no padding this is a copy, as short runs would waste their bursts in DRAM.
  Placement padded = lowering.scratch(image.type, {rows, width * channels});
  auto fill = [&](Span columns, const Placement &from) {
    Placement to = padded.slice({{0, columns.begin * channels}, {rows, columns.size() * channels}});
    lowering.move(from.with(broadcasted(from.layout, to.layout.shape())), to);
  };
  fill(inside, image);
  Tensor zeros = Tensor::of<int32_t>(Encoding::of(op.getInput()).zeros).cast(image.type);
  for (Span side : {Span{0, left}, Span{inside.end, width}})
    if (side.size() > 0)
      fill(side, lowering.constant(zeros.broadcast({side.size(), channels})
                                       .clone()
                                       .reshape({1, side.size() * channels})));
  return padded;
}

/// 1 x strips x rows x the entries of a packed window's row.
static Placement makeStrips(ConvOp op, const Window &packed, int64_t count, Lowering &lowering) {
  Placement image = paddedRows(op, lowering);
  int64_t rows = image.layout.size(0);
  int64_t channels = channelsOf(op.getInput());
  int64_t run = packed.kernel[1] * channels;
  Placement strips = lowering.scratch(image.type, {count, rows * run});
  strips.layout = reshaped(strips.layout, {count, rows, run}).value();
  Layout windows = windowed(image.layout, 1, run, packed.stride[1] * channels);
  // Row by row, as the layers around it go. The vector engine has a stem's pool to do.
  Dims shape = {rows, count, run};
  lowering.addMove(Engine::Store,
                   {Opcode::Copy, image.with(cropped(windows, shape)),
                    strips.with(transposed(strips.layout, {1, 0, 2}))},
                   shape);
  return strips.with(Layout::rowMajor({1, count, rows, run}));
}

void lowerOnStrips(ConvOp op, const Tensor &weights, int64_t pixels, Lowering &lowering) {
  enum : uint8_t { kRow, kStrip, kOutput, kInput };
  Dims shape = {1, shapeOf(op)[1], shapeOf(op)[2] / pixels, channelsOf(op) * pixels};
  Placement result = lowering.result();
  result.layout = reshaped(result.layout, shape).value();
  Window packed = packedWindow(op.getWindow(), pixels);
  Placement strips = makeStrips(op, packed, shape[2], lowering);
  int64_t run = strips.layout.size(3);
  int32_t zero = Encoding::of(op.getWeights()).zero(0);
  Tensor filters = packedWeights(weights, op.getWindow(), pixels, zero);

  Layer &layer = lowering.addLayer({.engine = Engine::Matrix,
                                    .opcode = Opcode::Dense,
                                    .window = windowOnStrips(packed),
                                    .otherZero = zero});
  layer.slidesWindows = true;
  layer.nest.loops = {
      {shape[1]}, {shape[2]}, {shape[3], shape[3]}, {run, lowering.target().matrix_inputs()}};
  layer.nest.firstChannelLoop = kOutput;
  layer.nest.partialType = npu::dtypeOf(op.getResult());
  layer.addInput(
      Slot::Input,
      {strips,
       {{}, {kStrip}, {kRow, packed.stride[0], packed.kernel[0], packed.padBefore[0]}, {kInput}}});
  layer.addInput(Slot::Other,
                 {lowering.constant(filters.reshape({shape[3], 1, packed.kernel[0], run})),
                  {{kOutput}, {}, {}, {kInput}}});
  lowering.addZeroPoints(layer, op.getInput(), {kInput}, packed.kernel[1]);
  lowering.finish(
      layer,
      {result.with(transposed(result.layout, {0, 2, 1, 3})), {{}, {kStrip}, {kRow}, {kOutput}}},
      std::nullopt, pixels);
}

} // namespace dx
