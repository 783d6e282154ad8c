// Ops that only move values.
#include "frontend/onnx/ops/shared.h"

using mlir::Value;

namespace dx {

static Results identity(Node &node) { return node.input(); }

static Results dropout(Node &node) {
  Node::require(node.knownScalar(2, 0) == 0 || node.knownScalar(1, 0.5) == 0,
                "it is in training mode; export the model after calling eval()");
  return node.input();
}

static Results reshape(Node &node) {
  Dims shape = node.integers("shape", 1);
  for (auto [size, old] : llvm::zip(shape, node.shape()))
    size = size == 0 && node.integer("allowzero") == 0 ? old : size;
  if (auto *open = llvm::find(shape, -1); open != shape.end()) {
    *open = 1;
    *open = product(node.shape()) / std::max<int64_t>(1, product(shape));
  }
  return node.reshape(node.input(), shape);
}

static Results flatten(Node &node) {
  size_t axis = std::cmp_equal(node.integer("axis"), node.rank()) ? node.rank() : node.axis();
  int64_t rows = product(DimsRef(node.shape()).take_front(axis));
  return node.reshape(node.input(), {rows, product(node.shape()) / rows});
}

/// For each of `rank` axes, whether `axes` names it.
static std::vector<bool> namedAxes(DimsRef axes, size_t rank) {
  std::vector<bool> named(rank);
  for (int64_t axis : axes)
    named[Node::axisIn(axis, rank)] = true;
  return named;
}

static Results squeeze(Node &node) {
  Dims axes = node.integers("axes", 1);
  Dims shape;
  for (auto [size, named] : llvm::zip(node.shape(), namedAxes(axes, node.rank())))
    if (axes.empty() ? size != 1 : !named)
      shape.push_back(size);
  return node.reshape(node.input(), shape);
}

static Results unsqueeze(Node &node) {
  Dims axes = node.integers("axes", 1);
  Dims shape = node.shape();
  for (auto [axis, named] : llvm::enumerate(namedAxes(axes, node.rank() + axes.size())))
    if (named)
      shape.insert(shape.begin() + std::min(axis, shape.size()), 1);
  return node.reshape(node.input(), shape);
}

static Results transpose(Node &node) {
  return node.transpose(node.input(),
                        node.integers("perm", Dims(llvm::reverse(identityOrder(node.rank())))));
}

static Results expand(Node &node) {
  Dims shape = node.integers("shape", 1);
  Node::require(product(shape) > 0, "its result is empty");
  return node.broadcast(node.input(), npu::broadcastShape(node.shape(), shape));
}

static Results concat(Node &node) {
  llvm::SmallVector<Value> parts;
  for (size_t i = 0; i < node.inputCount(); ++i)
    if (product(node.shape(i)) > 0)
      parts.push_back(node.input(i));
  return node.concat(parts, Node::axisIn(node.integer("axis"), npu::shapeOf(parts.front()).size()));
}

static Results split(Node &node) {
  size_t axis = node.axis();
  int64_t length = node.shape()[axis];
  Dims even(node.outputCount(), ceilDiv(length, node.outputCount()));
  even.back() -= even[0] * node.outputCount() - length;
  Results results;
  int64_t first = 0;
  for (int64_t count : node.integers("split", 1, even)) {
    Node::require(count > 0, "a part is empty");
    results.push_back(node.slice(node.input(), axis, first, count));
    first += count;
  }
  return results;
}

/// The positions of Python's `[start:end:step]` on an axis of this length.
static Dims slicePositions(int64_t start, int64_t end, int64_t step, int64_t length) {
  Node::require(step != 0, "a step is zero");
  step = std::clamp(step, -length, length);
  start =
      std::clamp<int64_t>(start < 0 ? start + length : start, 0, step > 0 ? length : length - 1);
  end = std::clamp<int64_t>(end < 0 ? end + length : end, step > 0 ? 0 : -1, length);
  Dims positions;
  for (int64_t at = start; step > 0 ? at < end : at > end; at += step)
    positions.push_back(at);
  Node::require(!positions.empty(), "its result is empty");
  return positions;
}

static Results slice(Node &node) {
  Dims starts = node.integers("starts", 1);
  Value result = node.input();
  for (auto [start, end, named, step] : llvm::zip(
           starts, node.integers("ends", 2), node.integers("axes", 3, identityOrder(starts.size())),
           node.integers("steps", 4, Dims(starts.size(), 1)))) {
    size_t axis = Node::axisIn(named, node.rank());
    result = take(node, result, axis, slicePositions(start, end, step, node.shape()[axis]));
  }
  return result;
}

/// The position inside an axis that a position outside it repeats.
static int64_t paddingSource(const std::string &mode, int64_t position, int64_t length) {
  if (mode == "edge" || length == 1)
    return std::clamp<int64_t>(position, 0, length - 1);
  int64_t period = mode == "wrap" ? length : 2 * length - 2;
  position = (position % period + period) % period;
  return position < length ? position : period - position;
}

static Value repeatEdges(Node &node, Value input, size_t axis, int64_t before, int64_t after) {
  int64_t length = npu::shapeOf(input)[axis];
  llvm::SmallVector<Value> parts;
  for (auto [first, end] :
       {std::pair(-before, int64_t{0}), {0, length}, {length, length + after}}) {
    Dims positions;
    for (int64_t position = first; position < end; ++position)
      positions.push_back(paddingSource(node.text("mode"), position, length));
    if (!positions.empty())
      parts.push_back(take(node, input, axis, positions));
  }
  return node.concat(parts, axis);
}

static Results pad(Node &node) {
  Node::require(llvm::is_contained({"constant", "edge", "reflect", "wrap"}, node.text("mode")),
                std::format("its mode '{}' is unknown", node.text("mode")));
  Dims pads = node.integers("pads", 1);
  Dims axes = node.integers("axes", 3, identityOrder(node.rank()));
  Node::require(pads.size() == 2 * axes.size(), "it does not have two pads for each axis");
  Dims before(node.rank(), 0);
  Dims after(node.rank(), 0);
  Value result = node.input();
  for (auto [i, named] : llvm::enumerate(axes)) {
    size_t axis = Node::axisIn(named, node.rank());
    // Negative pads cut.
    int64_t front = std::max<int64_t>(0, -pads[i]);
    int64_t back = std::max<int64_t>(0, -pads[i + axes.size()]);
    Node::require(front + back != node.shape()[axis], "it cuts away a whole axis");
    result = node.slice(result, axis, front, node.shape()[axis] - front - back);
    before[axis] = pads[i] + front;
    after[axis] = pads[i + axes.size()] + back;
    if (node.text("mode") != "constant")
      result = repeatEdges(node, result, axis, std::exchange(before[axis], 0),
                           std::exchange(after[axis], 0));
  }
  return node.pad(result, before, after, node.knownScalar(2, node.real("value")));
}

static Results centerCropPad(Node &node) {
  Value result = node.input();
  Dims before(node.rank(), 0);
  Dims after(node.rank(), 0);
  for (auto [axis, size] :
       llvm::zip(node.axesIn(node.integers("axes")), node.integers("shape", 1))) {
    Node::require(size > 0, "its result is empty");
    int64_t spare = size - node.shape()[axis];
    if (spare < 0)
      result = node.slice(result, axis, -spare / 2, size);
    else
      std::tie(before[axis], after[axis]) = std::pair(spare / 2, spare - spare / 2);
  }
  return node.pad(result, before, after, 0);
}

Value repeated(Node &node, Value input, DimsRef times, Repeat repeat) {
  Dims single;
  Dims copies;
  Dims shape;
  for (auto [size, count] : llvm::zip_equal(npu::shapeOf(input), times)) {
    single.append(repeat == Repeat::Axis ? Dims{1, size} : Dims{size, 1});
    copies.append(repeat == Repeat::Axis ? Dims{count, size} : Dims{size, count});
    shape.push_back(size * count);
  }
  return node.reshape(node.broadcast(node.reshape(input, single), copies), shape);
}

static Results tile(Node &node) {
  Dims times = node.integers("repeats", 1);
  Node::require(times.size() == node.rank() && product(times) > 0, "its result is empty");
  return repeated(node, node.input(), times, Repeat::Axis);
}

/// Cuts the axes into `parts`, reorders those, and joins them to `shape`.
static Value shuffled(Node &node, DimsRef parts, DimsRef order, DimsRef shape) {
  return node.reshape(node.transpose(node.reshape(node.input(), parts), order), shape);
}

static int64_t blockSize(const Node &node) {
  Node::require(node.rank() == 4 && node.integer("blocksize") > 0, "its input is not an image");
  return node.integer("blocksize");
}

static Results depthToSpace(Node &node) {
  int64_t b = blockSize(node);
  Dims in = node.shape();
  Dims out = {in[0], in[1] / (b * b), in[2] * b, in[3] * b};
  return node.text("mode") == "CRD"
             ? shuffled(node, {in[0], out[1], b, b, in[2], in[3]}, {0, 1, 4, 2, 5, 3}, out)
             : shuffled(node, {in[0], b, b, out[1], in[2], in[3]}, {0, 3, 4, 1, 5, 2}, out);
}

static Results spaceToDepth(Node &node) {
  int64_t b = blockSize(node);
  Dims in = node.shape();
  Dims out = {in[0], in[1] * b * b, in[2] / b, in[3] / b};
  return shuffled(node, {in[0], in[1], out[2], b, out[3], b}, {0, 3, 5, 1, 2, 4}, out);
}

void addMovement(Converters &converters) {
  constexpr Gives any = Gives::AnyType;
  converters.insert({
      {"CenterCropPad", {centerCropPad, any, "Constant shape"}},
      {"Concat", {concat, any}},
      {"DepthToSpace", {depthToSpace, any}},
      {"Dropout", {dropout, Gives::NoWork, "Not in training mode. No mask"}},
      {"Expand", {expand, any, "Constant shape"}},
      {"Flatten", {flatten, any}},
      {"Identity", {identity, Gives::NoWork}},
      {"Pad", {pad, any, "Constant pads and value"}},
      {"Reshape", {reshape, any, "Constant shape"}},
      {"Slice", {slice, any, "Constant bounds"}},
      {"SpaceToDepth", {spaceToDepth, any}},
      {"Split", {split, any, "Constant sizes"}},
      {"Squeeze", {squeeze, any, "Constant axes"}},
      {"Tile", {tile, any, "Constant repeats"}},
      {"Transpose", {transpose, any}},
      {"Unsqueeze", {unsqueeze, any, "Constant axes"}},
  });
}

} // namespace dx
