// Norms are spelt out here as exporters spell them. npu-decompose gives both their wide insides.
#include "frontend/onnx/ops/shared.h"

#include <cmath>

using mlir::Value;

namespace dx {

static Results batchNormalization(Node &node) {
  Node::require(node.outputCount() == 1 && node.integer("training_mode") == 0,
                "it is in training mode; export the model after calling eval()");
  Dims shape = node.shape(1);
  auto parameter = [&](size_t input) {
    Node::require(node.shape(input) == shape && node.rank() > shape.size(),
                  "its parameters do not match its input");
    return node.known(input).toVector<float>();
  };
  std::vector<float> scale = parameter(1);
  std::vector<float> bias = parameter(2);
  for (auto [s, b, mean, variance] : llvm::zip(scale, bias, parameter(3), parameter(4))) {
    s /= std::sqrt(variance + node.real("epsilon"));
    b -= mean * s;
  }
  shape.resize(node.rank() - 1, 1);
  Value scaled = node.mul(node.input(), node.constant(Tensor::of<float>(scale, shape)));
  return node.add(scaled, node.constant(Tensor::of<float>(bias, shape)));
}

static Value inverseRms(Node &node, Value input, DimsRef axes, float epsilon) {
  return node.steep(meanOver(node, node.mul(input, input), axes),
                    1 / call("sqrt", Formula() + epsilon));
}

/// The input with a mean of zero and a variance of one, then the mean and the inverse deviation.
static Results standardized(Node &node, Value input, DimsRef axes, float epsilon) {
  Value mean = meanOver(node, input, axes);
  Value centred = node.sub(input, mean);
  Value inverse = inverseRms(node, centred, axes, epsilon);
  return {node.mul(centred, inverse), mean, inverse};
}

/// Applies the scale and the bias, each with `spatial` more axes behind its own.
static Value affine(Node &node, Value input, size_t spatial) {
  auto parameter = [&](size_t index) {
    return node.reshape(node.input(index), joined({node.shape(index), Dims(spatial, 1)}));
  };
  Value scaled = node.mul(input, parameter(1));
  return node.has(2) ? node.add(scaled, parameter(2)) : scaled;
}

static Dims axesFrom(size_t first, size_t rank) {
  return Dims(DimsRef(identityOrder(rank)).drop_front(first));
}

static Results layerNormalization(Node &node) {
  Results results =
      standardized(node, node.input(), axesFrom(node.axis(), node.rank()), node.real("epsilon"));
  results[0] = affine(node, results[0], 0);
  return results;
}

static Results rmsNormalization(Node &node) {
  Value input = node.input();
  return affine(node,
                node.mul(input, inverseRms(node, input, axesFrom(node.axis(), node.rank()),
                                           node.real("epsilon"))),
                0);
}

static Results instanceNormalization(Node &node) {
  Node::require(node.rank() > 2, "its input has no spatial axis");
  return affine(node,
                standardized(node, node.input(), axesFrom(2, node.rank()), node.real("epsilon"))[0],
                node.rank() - 2);
}

static Results groupNormalization(Node &node) {
  Dims shape = node.shape();
  int64_t groups = node.integer("num_groups");
  Node::require(shape.size() > 1 && groups > 0 && shape[1] % groups == 0,
                "its channels do not divide into groups");
  Dims grouped = joined({{shape[0], groups, shape[1] / groups}, DimsRef(shape).drop_front(2)});
  Value result = standardized(node, node.reshape(node.input(), grouped),
                              axesFrom(2, grouped.size()), node.real("epsilon"))[0];
  // The first version has a scale for each group, and not for each channel.
  if (node.version() < 21)
    return node.reshape(affine(node, result, shape.size() - 1), shape);
  return affine(node, node.reshape(result, shape), shape.size() - 2);
}

static Results meanVarianceNormalization(Node &node) {
  // The op adds 1e-9 to the deviation.
  return standardized(node, node.input(), node.axesIn(node.integers("axes")), 1e-18F)[0];
}

static Results lpNormalization(Node &node) {
  auto p = static_cast<float>(node.integer("p"));
  Value input = node.widen(node.input(), 16);
  Value sum =
      node.reduce(Combine::Add, powersToAdd(node, input, p), static_cast<int64_t>(node.axis()));
  // Where the norm is zero, so is the result.
  Formula norm = Formula::call("pow", {Formula(), 1 / p});
  return node.mul(input, node.steep(sum, min(Formula() * 0x1p100, 1) / max(norm, 0x1p-60)));
}

static Results localResponseNormalization(Node &node) {
  Node::require(node.rank() > 2, "its input has no spatial axis");
  int64_t size = node.integer("size");
  Value squares = node.widen(node.map(node.input(), Formula() * Formula()), 16);
  Value sums = partialSums(node, squares, 1, [&](int64_t i, int64_t j) {
    return j >= i - (size - 1) / 2 && j <= i + size / 2;
  });
  Formula base = Formula() * (node.real("alpha") / static_cast<float>(size)) + node.real("bias");
  return node.mul(node.input(), node.steep(sums, Formula::call("pow", {base, -node.real("beta")})));
}

/// Older opsets take all the axes from the given one on together.
static auto alongAxis(Value (*function)(Node &, Value, size_t)) {
  return [function](Node &node) -> Results {
    size_t axis = node.axis();
    if (node.version() >= 13)
      return function(node, node.input(), axis);
    Dims rows(DimsRef(node.shape()).take_front(axis));
    rows.push_back(product(node.shape()) / product(rows));
    return node.reshape(function(node, node.reshape(node.input(), rows), axis), node.shape());
  };
}

static Value softmax(Node &node, Value input, size_t axis) { return node.softmax(input, axis); }

static Value hardmax(Node &node, Value input, size_t axis) {
  return oneHot(node, argMax(node, input, axis), axis, npu::shapeOf(input)[axis]);
}

void addNorms(Converters &converters) {
  converters.insert({
      {"BatchNormalization",
       {batchNormalization, Gives::Reals, "Constant parameters. Not in training mode"}},
      {"GroupNormalization", {groupNormalization}},
      {"Hardmax", {alongAxis(hardmax)}},
      {"InstanceNormalization", {instanceNormalization}},
      {"LRN", {localResponseNormalization, Gives::Reals, "At most 4,096 channels"}},
      {"LayerNormalization", {layerNormalization}},
      {"LogSoftmax", {alongAxis(logSoftmax)}},
      {"LpNormalization", {lpNormalization}},
      {"MeanVarianceNormalization", {meanVarianceNormalization}},
      {"RMSNormalization", {rmsNormalization}},
      {"Softmax", {alongAxis(softmax)}},
  });
}

} // namespace dx
