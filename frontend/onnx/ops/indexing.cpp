// Ops that pick entries by their indices.
#include "frontend/onnx/ops/shared.h"

using mlir::Value;

namespace dx {

/// Up to this many slices and their concatenation cost less than an indexed load.
static constexpr size_t kMostSlices = 8;

static void requireCountable(int64_t count) {
  Node::require(count <= 1 << 24, "it has more than 2^24 entries to pick from");
}

Value take(Node &node, Value input, size_t axis, DimsRef positions) {
  struct Run {
    int64_t first;
    int64_t count;
    int64_t step;
  };
  std::vector<Run> runs;
  for (DimsRef rest = positions; !rest.empty(); rest = rest.drop_front(runs.back().count)) {
    Run &run = runs.emplace_back(rest[0], 1,
                                 rest.size() > 1 ? std::max<int64_t>(1, rest[1] - rest[0]) : 1);
    while (run.count < std::ssize(rest) && rest[run.count] == run.first + run.count * run.step)
      ++run.count;
  }
  if (runs.size() > kMostSlices) {
    requireCountable(npu::shapeOf(input)[axis]);
    return node.gather(input, axis, node.constant(Tensor::of(positions).cast(DType::F32)));
  }
  return node.concat(
      llvm::map_to_vector(
          runs, [&](Run run) { return node.slice(input, axis, run.first, run.count, run.step); }),
      axis);
}

/// Constant indices, with the negative ones counted from the end.
static Dims positionsOf(const Tensor &indices, int64_t length) {
  Dims positions(DimsRef(indices.toVector<int64_t>()));
  for (int64_t &position : positions) {
    Node::require(position >= -length && position < length, "an index is out of range");
    position += position < 0 ? length : 0;
  }
  Node::require(!positions.empty(), "its result is empty");
  return positions;
}

/// `offset + stride * index`, with negative indices counted from the end. There may be no offset.
static Value flatIndices(Node &node, Value indices, int64_t length, int64_t stride = 1,
                         Value offset = nullptr) {
  Tensor known = npu::constantOf(indices);
  if (Tensor start = npu::constantOf(offset); known && start) {
    Tensor sums = start.broadcast(known.shape()).clone();
    for (auto [sum, position] : llvm::zip(sums.values<float>(), positionsOf(known, length)))
      sum += static_cast<float>(position * stride);
    return node.constant(sums);
  }
  Value negative = compare(node, Combine::Greater, node.scalar(0), indices);
  Value wrapped = node.encode(indices, npu::Encoding::whole(),
                              {.addend = negative, .addendScale = static_cast<float>(length)});
  return offset ? node.encode(wrapped, npu::Encoding::whole(),
                              {.scale = {static_cast<float>(stride)}, .addend = offset})
                : wrapped;
}

static Results gather(Node &node) {
  size_t axis = node.axis();
  Dims shape = node.shape();
  requireCountable(shape[axis]);
  if (!node.isKnown(1))
    return node.gather(node.input(), axis, flatIndices(node, node.input(1), shape[axis]));
  Value taken = take(node, node.input(), axis, positionsOf(node.known(1), shape[axis]));
  return node.reshape(taken, joined({DimsRef(shape).take_front(axis), node.shape(1),
                                     DimsRef(shape).drop_front(axis + 1)}));
}

static Results gatherElements(Node &node) {
  size_t axis = node.axis();
  Layout layout = Layout::rowMajor(node.shape());
  Node::require(node.rank(1) == node.rank(), "its indices do not match its input");
  requireCountable(layout.size());
  Value starts = node.tabulated(node.shape(1),
                                [&](DimsRef at) { return layout.offsetOf(replaced(at, axis, 0)); });
  Value indices = flatIndices(node, node.input(1), layout.size(axis), layout.stride(axis), starts);
  return node.gather(node.reshape(node.input(), layout.size()), 0, indices);
}

/// The input as a list of the blocks that the ND ops index, and each tuple's position in it.
static std::pair<Value, Value> blocksAndPositions(Node &node, size_t batchAxes) {
  Dims shape = node.shape();
  Dims tuples = node.shape(1);
  Node::require(tuples.size() > batchAxes && batchAxes + tuples.back() <= shape.size(),
                "its indices do not match its input");
  Layout blocks = Layout::rowMajor(DimsRef(shape).take_front(batchAxes + tuples.back()));
  requireCountable(blocks.size());
  Value positions = node.tabulated(replaced(tuples, tuples.size() - 1, 1), [&](DimsRef at) {
    return blocks.offsetOf(at.take_front(batchAxes));
  });
  for (size_t axis = batchAxes; axis < blocks.rank(); ++axis) {
    Value entry =
        node.slice(node.input(1), tuples.size() - 1, static_cast<int64_t>(axis - batchAxes), 1);
    positions = flatIndices(node, entry, blocks.size(axis), blocks.stride(axis), positions);
  }
  return {
      node.reshape(node.input(), joined({blocks.size(), DimsRef(shape).drop_front(blocks.rank())})),
      node.reshape(positions, DimsRef(tuples).drop_back())};
}

static Results gatherNd(Node &node) {
  auto [blocks, positions] = blocksAndPositions(node, node.integer("batch_dims"));
  return node.gather(blocks, 0, positions);
}

/// Each block of the result is taken from the input or from the updates, which are put behind it.
static Results scatterNd(Node &node) {
  Node::require(node.text("reduction", "none") == "none", "it combines its updates with its input");
  Node::require(node.isKnown(1), "its indices are not known at compile time");
  auto [blocks, positions] = blocksAndPositions(node, 0);
  std::vector<int64_t> targets = npu::constantOf(positions).toVector<int64_t>();
  int64_t count = npu::shapeOf(blocks)[0];
  Dims sources = identityOrder(count);
  for (auto [update, target] : llvm::enumerate(targets))
    sources[target] = count + static_cast<int64_t>(update);
  Value updates =
      node.reshape(node.input(2), replaced(npu::shapeOf(blocks), 0, std::ssize(targets)));
  return node.reshape(take(node, node.concat({blocks, updates}, 0), 0, sources), node.shape());
}

static Results reverseSequence(Node &node) {
  Dims shape = node.shape();
  Dims lengths = node.integers("sequence_lens", 1);
  size_t batch = node.axis("batch_axis");
  size_t time = node.axis("time_axis");
  Node::require(batch + time == 1 && std::ssize(lengths) == shape[batch] &&
                    *llvm::max_element(lengths) <= shape[time],
                "its lengths do not match its input");
  Dims sources;
  Dims at = {0, 0};
  do {
    int64_t length = lengths[at[batch]];
    Dims source = replaced(at, time, at[time] < length ? length - 1 - at[time] : at[time]);
    sources.push_back(source[0] * shape[1] + source[1]);
  } while (nextIndex(at, shape));
  Value rows =
      node.reshape(node.input(), joined({std::ssize(sources), DimsRef(shape).drop_front(2)}));
  return node.reshape(take(node, rows, 0, sources), shape);
}

Value oneHot(Node &node, Value indices, size_t axis, int64_t length) {
  Dims line = replaced(Dims(npu::shapeOf(indices).size(), 1), axis, length);
  return compare(node, Combine::Equal, indices,
                 node.tabulated(line, [&](DimsRef at) { return at[axis]; }));
}

static Results oneHotOp(Node &node) {
  auto depth = static_cast<int64_t>(node.knownScalar(1, 0));
  std::vector<float> values = node.known(2).toVector<float>();
  Node::require(depth > 0 && values.size() == 2, "its depth or its values are not valid");
  Node::require(!isReal(node.type()), "its indices are not integers");
  size_t axis = Node::axisIn(node.integer("axis"), node.rank() + 1);
  Dims shape = node.shape();
  shape.insert(shape.begin() + axis, 1);
  Value hot =
      oneHot(node, node.reshape(flatIndices(node, node.input(), depth), shape), axis, depth);
  Value on = node.scalar(values[1]);
  return node.select(hot, on, node.scalar(values[0]));
}

void addIndexing(Converters &converters) {
  constexpr Gives any = Gives::AnyType;
  const char *gathers =
      "At most 2^24 entries to pick from. A run-time index out of range is clamped";
  converters.insert({
      {"Gather", {gather, any, gathers}},
      {"GatherElements", {gatherElements, any, gathers}},
      {"GatherND", {gatherNd, any, gathers}},
      {"OneHot", {oneHotOp, any, "Integer indices. Constant depth and values"}},
      {"ReverseSequence", {reverseSequence, any, "Constant lengths"}},
      {"ScatterND", {scatterNd, any, "Constant indices. No reduction"}},
  });
}

} // namespace dx
