// Matrix products.
#include "frontend/onnx/ops/shared.h"

using mlir::Value;

namespace dx {

static void checkDepth(DimsRef lhs, DimsRef rhs, int64_t depth) {
  if (lhs.back() != depth)
    throw Error("its shapes do not fit together",
                std::format("{} cannot multiply {}", shapeText(lhs), shapeText(rhs)),
                "check the input shapes that you gave");
}

Value dense(Node &node, Value input, const Tensor &weights) {
  DimsRef shape = npu::shapeOf(input);
  int64_t depth = weights.size(1);
  checkDepth(shape, {depth, weights.size(0)}, depth);
  Value rows = node.reshape(input, {1, 1, product(shape) / depth, depth});
  Value sums = node.conv(rows, node.constant(weights.reshape({weights.size(0), 1, 1, depth})));
  return node.reshape(sums, replaced(shape, shape.size() - 1, weights.size(0)));
}

Value partialSums(Node &node, Value input, size_t axis,
                  llvm::function_ref<bool(int64_t, int64_t)> adds) {
  size_t rank = npu::shapeOf(input).size();
  int64_t length = npu::shapeOf(input)[axis];
  Node::require(length <= 4096, "its axis has more than 4,096 entries");
  Value ones = node.tabulated({length, length}, [&](DimsRef at) { return adds(at[0], at[1]); });
  Value sums =
      dense(node, node.transpose(input, movingAxis(rank, axis, rank - 1)), npu::constantOf(ones));
  npu::countMacsAs(npu::originOf(sums), 0);
  return node.transpose(sums, movingAxis(rank, rank - 1, axis));
}

Value multiply(Node &node, Value lhs, Value rhs) {
  DimsRef a = npu::shapeOf(lhs);
  DimsRef b = npu::shapeOf(rhs);
  checkDepth(a, b, b[b.size() - 2]);
  Dims batch = npu::broadcastShape(a.drop_back(2), b.drop_back(2));
  Dims shape = joined({batch, {a[a.size() - 2], b.back()}});
  // With one constant matrix it is a layer with weights.
  if (Tensor weights = npu::constantOf(rhs); weights && product(b.drop_back(2)) == 1)
    return node.reshape(dense(node, lhs, weights.reshape(b.take_back(2)).transpose({1, 0})), shape);

  auto batched = [&](Value operand) {
    DimsRef matrix = npu::shapeOf(operand).take_back(2);
    return node.reshape(node.broadcast(operand, joined({batch, matrix})),
                        joined({product(batch), matrix}));
  };
  Value left = batched(lhs);
  return node.reshape(node.matmul(left, batched(rhs)), shape);
}

static Results matmul(Node &node) {
  Node::require(node.rank(0) > 0 && node.rank(1) > 0, "an operand is a scalar");
  // A vector is a matrix of one row on the left, and of one column on the right.
  bool row = node.rank(0) == 1;
  bool column = node.rank(1) == 1;
  Value lhs = node.reshape(node.input(0), row ? Dims{1, node.shape(0)[0]} : node.shape(0));
  Value result = multiply(
      node, lhs, node.reshape(node.input(1), column ? Dims{node.shape(1)[0], 1} : node.shape(1)));
  Dims shape(npu::shapeOf(result));
  shape.erase(shape.end() - (row ? 2 : 1), shape.end() - (column ? 0 : 1));
  return node.reshape(result, shape);
}

static Results gemm(Node &node) {
  Node::require(node.rank(0) == 2 && node.rank(1) == 2, "its operands are not matrices");
  auto operand = [&](size_t input, const char *transposed) {
    return node.transpose(node.input(input),
                          node.integer(transposed) != 0 ? Dims{1, 0} : Dims{0, 1});
  };
  Value lhs = operand(0, "transA");
  // Transposed weights lie as a layer needs them, and are not copied.
  Value products = node.isKnown(1) && node.integer("transB") != 0
                       ? dense(node, lhs, node.known(1))
                       : multiply(node, lhs, operand(1, "transB"));
  Value result = node.map(products, Formula() * node.real("alpha"));
  if (!node.has(2) || node.real("beta") == 0)
    return result;
  return node.add(result, node.map(node.input(2), Formula() * node.real("beta")));
}

void addProducts(Converters &converters) {
  converters.insert({{"Gemm", {gemm}}, {"MatMul", {matmul}}});
}

} // namespace dx
