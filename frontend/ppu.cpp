#include "frontend/ppu.h"

#include "dialects/diagnostics.h"
#include "dialects/npu/builder.h"
#include "runtime/detections.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

/// The filter works on blocks of this many rows, which fit the smallest SRAM.
constexpr int64_t kBlockRows = 255;

/// A layer's candidates, with a row for each place and anchor.
struct Head {
  /// Rows x columns x anchors. Empty if the boxes are decoded already.
  Dims grid;
  Value boxes;
  /// May be absent.
  Value objectness;
  Value classes;
};

class Detector : GraphBuilder {
public:
  Detector(const GraphBuilder &builder, const Ppu &ppu) : GraphBuilder(builder), ppu_(ppu) {}

  /// Takes the layer's tensors off the front of `outputs`.
  Head headOf(const Ppu::Layer &layer, ArrayRef<Value> &outputs) {
    const Formula sigmoid = call("sigmoid", Formula());
    Value first = outputs.consume_front();
    if (ppu_.type == 0) {
      Value rows = rowsOf(first, layer.boxes, layer.anchors, 5 + ppu_.classes,
                          ppu_.sigmoid ? sigmoid : Formula());
      return {gridOf(first, layer), slice(rows, 1, 0, 4), slice(rows, 1, 4, 1),
              slice(rows, 1, 5, ppu_.classes)};
    }
    Head head{.boxes = rowsOf(first, layer.boxes, 1, 4, {})};
    if (!layer.objectness.empty()) {
      head.grid = gridOf(first, layer);
      head.objectness = rowsOf(outputs.consume_front(), layer.objectness, 1, 1, sigmoid);
    }
    head.classes = rowsOf(outputs.consume_front(), layer.classes, 1, ppu_.classes,
                          head.objectness ? sigmoid : Formula());
    for (Value other : {head.objectness, head.classes})
      if (other && shapeOf(other)[0] != shapeOf(head.boxes)[0])
        throw Error(std::format("the 'ppu' layer of '{}' mixes scales", layer.boxes),
                    "its nodes give different numbers of candidates",
                    "name the nodes of one scale together");
    return head;
  }

  Value filtered(ArrayRef<Head> heads) {
    SmallVector<Value> layers;
    for (auto [index, head] : llvm::enumerate(heads))
      layers.push_back(candidatesOf(head, static_cast<float>(index)));
    Value rows = concat(layers, 0);
    int64_t count = shapeOf(rows)[0];
    Value padded = pad(rows, {0, 0}, {roundUp(count, kBlockRows) - count, 0}, -1);
    return filter(reshape(padded, {ceilDiv(count, kBlockRows), kBlockRows, Candidate::kFields}),
                  static_cast<int32_t>(std::ceil(ppu_.threshold * Candidate::kOne)));
  }

private:
  static Dims gridOf(Value value, const Ppu::Layer &layer) {
    DimsRef shape = shapeOf(value);
    if (shape.size() != 4 || std::max(shape[2], shape[3]) > 256)
      throw Error(std::format("the 'ppu' cannot take node '{}'", layer.boxes),
                  std::format("it gives {}, and a record counts a grid of at most 256 x 256",
                              shapeText(shape)),
                  "name the Conv of the head, or give the model smaller inputs");
    return {shape[2], shape[3], layer.anchors};
  }

  /// A node's result, after `function`, with `width` values in each row.
  Value rowsOf(Value value, const std::string &node, int64_t anchors, int64_t width,
               const Formula &function) {
    DimsRef shape = shapeOf(value);
    if (isOnHost(value.getType()) || shape.size() < 3 || shape[0] != 1 ||
        shape[1] != anchors * width)
      throw Error(std::format("the 'ppu' cannot take node '{}'", node),
                  std::format("it gives {}{}, and one image with {} channels is needed",
                              shapeText(shape), isOnHost(value.getType()) ? " on the host" : "",
                              anchors * width),
                  "check 'num_classes', 'num_anchors' and the nodes in 'layer'");
    Value channels = transpose(map(value, function), channelsLastOrder(shape.size()));
    return reshape(channels, {product(shape) / width, width});
  }

  Value placesOf(const Head &head, float layer) {
    Tensor places = Tensor::filled(DType::F32, {shapeOf(head.boxes)[0], 4}, 0);
    Dims at(head.grid.size(), 0);
    for (int64_t row = 0; row < places.size(0); ++row, nextIndex(at, head.grid)) {
      llvm::copy(at, places.data<float>() + 4 * row);
      places.data<float>()[4 * row + 3] = layer;
    }
    return constant(places);
  }

  /// The fields of a Candidate.
  Value candidatesOf(const Head &head, float layer) {
    auto steps = [&](Value value) {
      return encode(value, Encoding::whole(), {.scale = {Candidate::kOne}});
    };
    Value best = reduce(Combine::Max, head.classes, {1});
    Value label = encode(reduce(Combine::ArgMax, head.classes, {1}), Encoding::whole());
    return concat({steps(head.boxes), placesOf(head, layer), label,
                   steps(head.objectness ? mul(best, head.objectness) : best)},
                  1);
  }

  const Ppu &ppu_;
};

} // namespace

std::vector<std::string> headNodes(const Ppu &ppu) {
  std::vector<std::string> nodes;
  for (const Ppu::Layer &layer : ppu.layers)
    nodes.insert(nodes.end(), {layer.boxes, layer.objectness, layer.classes});
  llvm::erase(nodes, "");
  return nodes;
}

void filterCandidates(func::FuncOp function, const Ppu &ppu) {
  Operation *end = function.front().getTerminator();
  OpBuilder builder(end);
  Detector detector({builder, nodeLocation(function.getContext(), "ppu", "filter")}, ppu);
  SmallVector<Value> outputs(end->getOperands());
  if (outputs.size() != headNodes(ppu).size())
    throw Error("the nodes of the 'ppu' do not give one tensor each", "",
                "name each head's own nodes, once");
  ArrayRef<Value> rest = outputs;
  std::vector<Head> heads;
  heads.reserve(ppu.layers.size());
  for (const Ppu::Layer &layer : ppu.layers)
    heads.push_back(detector.headOf(layer, rest));
  // Layer 0 has the smallest stride, and so the largest grid.
  std::ranges::stable_sort(heads, std::greater(), [](const Head &head) {
    return product(DimsRef(head.grid).take_front(2));
  });

  end->setOperands(detector.filtered(heads));
  function.removeResAttrsAttr();
  updateSignature(function);
  function.setResultAttr(0, kName, builder.getStringAttr(kRecordsName));
  function.setResultAttr(0, kType, builder.getStringAttr(nameOf(DType::I32)));
}

} // namespace dx
