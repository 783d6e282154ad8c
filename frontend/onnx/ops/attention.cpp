#include "frontend/onnx/ops/shared.h"

#include <cmath>

using mlir::Value;

namespace dx {

/// An input as batch x heads x positions x features. With three axes, its heads lie side by side.
static Value byHeads(Node &node, size_t input, const char *attribute) {
  Dims shape = node.shape(input);
  if (shape.size() == 4)
    return node.input(input);
  int64_t heads = node.integer(attribute);
  Node::require(shape.size() == 3 && heads > 0, "it does not say how many heads it has");
  return node.transpose(
      node.reshape(node.input(input), {shape[0], shape[1], heads, shape[2] / heads}), {0, 2, 1, 3});
}

/// Back to the form of the first input.
static Value likeInput(Node &node, Value heads) {
  DimsRef shape = npu::shapeOf(heads);
  if (node.rank() == 4)
    return heads;
  return node.reshape(node.transpose(heads, {0, 2, 1, 3}),
                      {shape[0], shape[2], shape[1] * shape[3]});
}

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue, kLengths };

static Value masked(Node &node, Value scores) {
  Dims matrix(npu::shapeOf(scores).take_back(2));
  if (node.has(kMask)) {
    Node::require(node.rank(kMask) > 0 && node.shape(kMask).back() == matrix[1],
                  "its mask is shorter than its keys");
    Value mask = node.input(kMask);
    scores = node.type(kMask) == onnx::TensorProto::BOOL
                 ? node.select(mask, scores, node.scalar(-INFINITY))
                 : node.add(scores, mask);
  }
  if (node.integer("is_causal") == 0)
    return scores;
  int64_t past = node.has(kPastKey) ? node.shape(kPastKey)[2] : 0;
  return node.add(scores, node.tabulated(matrix, [&](DimsRef at) {
    return at[1] <= at[0] + past ? 0 : -INFINITY;
  }));
}

static Results attention(Node &node) {
  Node::require(!node.has(kLengths), "it has a length for each sequence");
  auto withPast = [&](size_t input, size_t past) {
    Value own = byHeads(node, input, "kv_num_heads");
    return node.has(past) && product(node.shape(past)) > 0 ? node.concat({node.input(past), own}, 2)
                                                           : own;
  };
  Value queries = byHeads(node, kQuery, "q_num_heads");
  Value keys = withPast(kKey, kPastKey);
  Value values = withPast(kValue, kPastValue);
  Dims shared = {1, npu::shapeOf(queries)[1] / npu::shapeOf(keys)[1], 1, 1};

  Value scores = multiply(
      node, queries, node.transpose(repeated(node, keys, shared, Repeat::Entries), {0, 1, 3, 2}));
  Value scaled = node.map(
      scores,
      Formula() * node.real("scale", 1 / std::sqrt(static_cast<float>(npu::channelsOf(queries)))));
  float cap = node.real("softcap");
  Value capped = cap > 0 ? node.map(scaled, cap * call("tanh", Formula() / cap)) : scaled;
  Value logits = masked(node, capped);
  Value weights = node.softmax(logits, 3);
  Value result = multiply(node, weights, repeated(node, values, shared, Repeat::Entries));
  return {
      likeInput(node, result), keys, values,
      std::array{scaled, capped, logits, weights}.at(node.integer("qk_matmul_output_mode") & 3)};
}

static Results rotaryEmbedding(Node &node) {
  Value input = byHeads(node, 0, "num_heads");
  int64_t features = npu::channelsOf(input);
  int64_t pairs =
      (node.integer("rotary_embedding_dim") > 0 ? node.integer("rotary_embedding_dim") : features) /
      2;
  auto factors = [&](size_t cache) {
    Value rows = node.has(3) ? node.as("Gather", {node.imported(cache), node.imported(3)})
                             : node.input(cache);
    DimsRef shape = npu::shapeOf(rows);
    Node::require(shape.size() == 3, "its caches do not match its input");
    return node.slice(node.reshape(rows, {shape[0], 1, shape[1], shape[2]}), 3, 0, pairs);
  };
  Value cos = factors(1);
  Value sin = factors(2);
  bool interleaved = node.integer("interleaved") != 0;
  Value x = node.slice(input, 3, 0, pairs, interleaved ? 2 : 1);
  Value y = node.slice(input, 3, interleaved ? 1 : pairs, pairs, interleaved ? 2 : 1);

  Dims half(npu::shapeOf(x));
  auto turned = [&](Combine combine, Value xFactor, Value yFactor) {
    Value first = node.widen(node.mul(x, xFactor), 16);
    Value sum = node.binary(combine, first, node.mul(y, yFactor));
    return interleaved ? node.reshape(sum, joined({half, 1})) : sum;
  };
  Value both = node.concat({turned(Combine::Sub, cos, sin), turned(Combine::Add, sin, cos)},
                           interleaved ? 4 : 3);
  llvm::SmallVector<Value> parts = {node.reshape(both, replaced(half, 3, 2 * pairs))};
  if (2 * pairs < features)
    parts.push_back(node.slice(input, 3, 2 * pairs, features - 2 * pairs));
  return likeInput(node, node.concat(parts, 3));
}

void addAttention(Converters &converters) {
  converters.insert({
      {"Attention",
       {attention, Gives::Reals, "No `nonpad_kv_seqlen` . A mask covers all the keys"}},
      {"RotaryEmbedding", {rotaryEmbedding}},
  });
}

} // namespace dx
