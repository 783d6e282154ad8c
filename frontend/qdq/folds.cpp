// The ONNX spelling of pools and reductions.
#include "frontend/qdq/exporter.h"

using namespace mlir;
using namespace dx::npu;

namespace dx::qdq {

/// Makes the stage one for the mean of `count` values, in place of their sum.
static void takeMean(Stage &stage, int64_t count) {
  for (float &scale : stage.scale) {
    scale *= static_cast<float>(count);
    scale = std::abs(scale - 1) < 1e-6F ? 1 : scale;
  }
}

/// ONNX Runtime's pools take no more.
static bool hasShortPads(PoolOp op) {
  return llvm::all_of(llvm::enumerate(op.getPads()),
                      [&](auto pad) { return pad.value() < op.getKernel()[pad.index() % 2]; });
}

static std::string sumPool(PoolOp op, const std::string &input, Stage &stage, Exporter &exporter) {
  Window window = op.getWindow();
  std::vector attributes = windowAttributes(window, op.getPads());
  // AveragePool has dilations only from opset 19 on. From then on, ONNX Runtime 1.24 counts no more
  // padding at the bottom than there is on the left.
  bool isMiscounted = exporter.writer.opset() >= 19 && op.getPads()[2] > op.getPads()[1];
  if (hasShortPads(op) && window.dilation == Window().dilation && !isMiscounted) {
    takeMean(stage, window.taps());
    attributes.push_back(integer("count_include_pad", 1));
    return exporter.writer.node("AveragePool", {input}, attributes);
  }
  Tensor ones = Tensor::filled(DType::I8, joined({{channelsOf(op), 1}, window.kernel}), 1);
  attributes.push_back(integer("group", channelsOf(op)));
  return exporter.writer.node(
      "Conv", {input, exporter.rounding.constant(ones, {DType::I8, {1}, {0}}, 0, "weights")},
      attributes);
}

static std::string maxPool(PoolOp op, std::string input, Writer &writer) {
  Dims pads(op.getPads());
  if (!hasShortPads(op)) {
    input =
        writer.node("Pad", {input, writer.list({0, 0, pads[0], pads[1], 0, 0, pads[2], pads[3]}),
                            writer.scalar(std::numeric_limits<float>::lowest())});
    llvm::fill(pads, 0);
  }
  return writer.node("MaxPool", {input}, windowAttributes(op.getWindow(), pads));
}

View writeFold(PoolOp op, Stage &stage, Exporter &exporter) {
  Writer &writer = exporter.writer;
  std::string result = exporter.read(op.getInputMutable(), kImageAxes);
  if (op.getCombine() == Combine::Add)
    result = sumPool(op, result, stage, exporter);
  else if (op.getCombine() == Combine::Max)
    result = maxPool(op, result, writer);
  else
    result = writer.node("Neg", {maxPool(op, writer.node("Neg", {result}), writer)});
  return View::of(result, shapeOf(op), kImageAxes);
}

static std::string reduce(StringRef op, const std::string &input, DimsRef axes, Writer &writer) {
  if (op == "ReduceSum" || writer.opset() >= 18)
    return writer.node(op, {input, writer.list(axes)});
  return writer.node(op, {input}, {integers("axes", axes)});
}

View writeFold(ReduceOp op, Stage &stage, Exporter &exporter) {
  Writer &writer = exporter.writer;
  View view = exporter.read(op.getInputMutable());
  if (op.getCount() == 1)
    return op.getCombine() == Combine::ArgMax ? View::of(Tensor::filled(DType::F32, shapeOf(op), 0))
                                              : view;
  Dims axes = view.axes();
  Dims reduced(llvm::map_range(op.getAxes(), [&](int64_t axis) { return positionOf(axes, axis); }));
  llvm::sort(reduced);
  std::string result = exporter.mover.arranged(view, axes);
  if (op.getCombine() == Combine::ArgMax) {
    result = writer.cast(writer.node("ArgMax", {result}, {integer("axis", reduced[0])}),
                         onnx::TensorProto::FLOAT);
  } else if (op.getCombine() != Combine::Add) {
    result = reduce(op.getCombine() == Combine::Max ? "ReduceMax" : "ReduceMin", result, reduced,
                    writer);
  } else if (stage.scale == Stage().scale) {
    result = reduce("ReduceSum", result, reduced, writer);
  } else {
    takeMean(stage, op.getCount());
    result = axes.size() == 4 && reduced == Dims{2, 3}
                 ? writer.node("GlobalAveragePool", {result})
                 : reduce("ReduceMean", result, reduced, writer);
  }
  return View::of(result, shapeOf(op), axes);
}

} // namespace dx::qdq
