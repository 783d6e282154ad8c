#include "driver/layer_errors.h"

#include "dialects/diagnostics.h"
#include "quant/masks.h"

#include <cmath>

using namespace mlir;

namespace dx {
namespace {

/// A program that was calibrated on arrays has steps for images too, but did not fold them.
std::optional<PixelScale> foldedPixels(const proto::Program &program) {
  if (program.preprocessing().empty() || program.inputs_size() != 1)
    return std::nullopt;
  std::optional<PixelScale> pixels = Preprocessing(program.preprocessing()).pixelScale();
  const proto::Port &input = program.inputs(0);
  bool folded =
      pixels && !input.scale().empty() && std::abs(input.scale(0) / pixels->scale[0] - 1) < 1e-6;
  return folded ? pixels : std::nullopt;
}

std::vector<std::string> hostNodes(func::FuncOp function) {
  std::vector<std::string> names;
  for (auto op : function.getOps<npu::HostOp>()) {
    proto::HostGraph graph = npu::hostGraphOf(op);
    for (const proto::HostGraph::Node &node : graph.nodes())
      names.push_back(node.name());
  }
  return names;
}

/// The float module as it was before calibration.
std::unique_ptr<Pipeline> rebuild(const OnnxModel &model, const proto::Program &program,
                                  func::FuncOp integer) {
  ImportOptions options;
  for (const proto::Port &port : program.inputs())
    options.shapes[port.name()] = portShape(port);
  auto pipeline = std::make_unique<Pipeline>(model, options);
  // A program does not record how it was partitioned, but its host nodes show it.
  if (hostNodes(pipeline->function()) != hostNodes(integer)) {
    options.aggressivePartitioning = true;
    pipeline = std::make_unique<Pipeline>(model, options);
  }
  pipeline->runFloatPasses(foldedPixels(program));
  pipeline->chooseBits();
  return pipeline;
}

/// Whether it only moves another layer's integers about, and so has no error of its own. One that
/// reads a constant, or integers that were rounded again for it, has.
bool onlyMoves(Value real, Value integer) {
  return npu::onlyPicks(real.getDefiningOp()) &&
         !npu::tensorName(integer.getDefiningOp()->getOperand(0)).empty();
}

/// Calls `visit(element, channel)` for a dense tensor.
template <class Visit>
void forEachElement(const Tensor &tensor, Visit visit) {
  for (int64_t first = 0, size = tensor.size(), channels = tensor.channels(); first < size;
       first += channels)
    for (int64_t channel = 0; channel < channels; ++channel)
      visit(first + channel, channel);
}

Tensor dequantize(const Tensor &stored, const npu::Encoding &encoding) {
  Tensor reals(DType::F32, stored.shape());
  withType(stored.type(), [&]<class T>(T) {
    forEachElement(stored, [&](int64_t i, int64_t channel) {
      double steps = static_cast<double>(stored.data<T>()[i]) - encoding.zero(channel);
      reals.data<float>()[i] = static_cast<float>(steps * encoding.scale(channel));
    });
  });
  return reals;
}

bool isMasked(float value, int side) { return static_cast<float>(side) * value > -npu::kMasked; }

/// Masked values are meant to saturate, and models compute undefined ones only to discard them.
bool isLeftOut(float value, int maskSide) {
  return !std::isfinite(value) || isMasked(value, maskSide);
}

void compare(Agreement &sums, const Tensor &expected, const Tensor &got, int maskSide) {
  std::array kept = {expected.clone(), got.clone()};
  for (auto [x, y] : llvm::zip(kept[0].values<float>(), kept[1].values<float>()))
    if (isLeftOut(x, maskSide))
      x = y = 0;
  sums.add(kept[0], kept[1]);
}

void countClipped(LayerError &error, const Tensor &reals, const npu::Encoding &encoding,
                  int maskSide) {
  double low = static_cast<double>(lowestOf(encoding.storage)) - 0.5;
  double high = static_cast<double>(highestOf(encoding.storage)) + 0.5;
  forEachElement(reals, [&](int64_t i, int64_t channel) {
    float value = reals.data<float>()[i];
    if (isLeftOut(value, maskSide))
      return;
    double code = value / encoding.scale(channel) + encoding.zero(channel);
    error.clipped += code < low || code > high ? 1 : 0;
    ++error.values;
  });
}

} // namespace

LayerComparison::LayerComparison(const OnnxModel &model, const proto::Program &program,
                                 func::FuncOp integer)
    : pipeline_(rebuild(model, program, integer)), real_(pipeline_->function()), integer_(integer) {
  if (real_.inputs().size() != integer_.inputs().size())
    throw Error("--layers cannot rebuild the part of the model that was compiled",
                "the model's outputs need inputs that the program does not have",
                "compile without the 'ppu' to see the layers");
  pairValues(integer);
  if (layers_.empty())
    throw Error("--layers finds no layer to compare",
                "the host runs the whole model, or its tensors are not those of the program",
                "leave out --layers, or give the model that was compiled");
}

void LayerComparison::pairValues(func::FuncOp integer) {
  llvm::StringMap<Value> byName;
  for (Value value : npu::valuesOf(integer))
    if (npu::isQuantized(value) && !npu::tensorName(value).empty())
      byName[npu::tensorName(value)] = value;
  Masks masks(pipeline_->function());
  for (Value real : npu::valuesOf(pipeline_->function())) {
    Value stored = byName.lookup(npu::tensorName(real));
    if (!stored || npu::shapeOf(stored) != npu::shapeOf(real) ||
        isa<BlockArgument>(stored) != isa<BlockArgument>(real) || onlyMoves(real, stored))
      continue;
    npu::Encoding encoding = npu::Encoding::of(stored);
    LayerError blank{.name = npu::tensorName(real).str(),
                     .nodes = nodeNames(real.getLoc()),
                     .bits = 8 * bytesOf(encoding.storage)};
    for (Value value : {real, stored})
      indices_[value] = layers_.size();
    layers_.push_back({std::move(blank), std::move(encoding), masks.sideOf(real)});
  }
}

std::vector<LayerError> LayerComparison::measure(ArrayRef<Tensor> inputs) const {
  auto run = [&](const Interpreter &interpreter, auto visit) {
    Interpreter::Workspace workspace;
    interpreter.run(inputs, workspace, [&](Value value, const Tensor &tensor) {
      if (auto index = indices_.find(value); index != indices_.end())
        visit(index->second, layers_[index->second], tensor);
    });
  };
  std::vector<LayerError> errors(layers_.size());
  std::vector<Tensor> stored(layers_.size());
  run(integer_, [&](size_t i, const Layer &layer, const Tensor &tensor) {
    errors[i] = layer.blank;
    stored[i] = tensor.clone();
  });
  run(real_, [&](size_t i, const Layer &layer, const Tensor &tensor) {
    compare(errors[i].accumulated, tensor, dequantize(stored[i], layer.encoding), layer.maskSide);
    countClipped(errors[i], tensor, layer.encoding, layer.maskSide);
  });
  // Each float layer now reads what the integer one read, so that they differ by its error alone.
  run(real_, [&](size_t i, const Layer &layer, const Tensor &tensor) {
    Tensor got = dequantize(stored[i], layer.encoding);
    compare(errors[i].own, tensor, got, layer.maskSide);
    for (auto [value, integer] : llvm::zip(tensor.values<float>(), got.values<float>()))
      value = isMasked(value, layer.maskSide) ? value : integer;
  });
  return errors;
}

} // namespace dx
