// Matrix products.
#include "frontend/onnx/node.h"

using mlir::Value;

namespace dx {

/// NumPy's matmul, for operands of at least two axes.
static Value multiply(Node &node, Value lhs, Value rhs) {
  DimsRef a = npu::shapeOf(lhs);
  DimsRef b = npu::shapeOf(rhs);
  int64_t depth = a.back();
  int64_t columns = b.back();
  if (depth != b[b.size() - 2])
    throw Error("its shapes do not fit together",
                std::format("{} cannot multiply {}", shapeText(a), shapeText(b)),
                "check the input shapes that you gave");
  Dims batch = npu::broadcastShape(a.drop_back(2), b.drop_back(2));
  Dims shape = batch;
  shape.append({a[a.size() - 2], columns});

  // With one constant matrix it is a layer with weights, which is a 1x1 convolution.
  if (Tensor weights = npu::constantOf(rhs); weights && weights.size() == depth * columns) {
    Value rows = node.reshape(lhs, {1, 1, product(a) / depth, depth});
    Value filter = node.constant(weights.reshape({depth, 1, 1, columns}).transpose({3, 1, 2, 0}));
    return node.reshape(node.conv(rows, filter), shape);
  }
  auto batched = [&](Value matrices) {
    DimsRef matrix = npu::shapeOf(matrices).take_back(2);
    Dims all = batch;
    all.append(matrix.begin(), matrix.end());
    return node.reshape(node.broadcast(matrices, all), {product(batch), matrix[0], matrix[1]});
  };
  Value left = batched(lhs);
  return node.reshape(node.matmul(left, batched(rhs)), shape);
}

static Results matmul(Node &node) {
  Node::require(node.rank(0) > 0 && node.rank(1) > 0, "an operand is a scalar");
  // A vector is a matrix of one row on the left, and of one column on the right.
  bool row = node.rank(0) == 1;
  bool column = node.rank(1) == 1;
  Value lhs = row ? node.reshape(node.input(0), {1, node.shape(0)[0]}) : node.input(0);
  Value rhs = column ? node.reshape(node.input(1), {node.shape(1)[0], 1}) : node.input(1);
  Value result = multiply(node, lhs, rhs);
  Dims shape(npu::shapeOf(result));
  shape.erase(shape.end() - (row ? 2 : 1), shape.end() - (column ? 0 : 1));
  return node.reshape(result, shape);
}

static Results gemm(Node &node) {
  auto operand = [&](size_t input, const char *transposes) {
    Node::require(node.rank(input) == 2, "its operands are not matrices");
    return node.integer(transposes) != 0 ? node.transpose(node.input(input), {1, 0})
                                         : node.input(input);
  };
  Value lhs = operand(0, "transA");
  Value result =
      node.map(multiply(node, lhs, operand(1, "transB")), Formula() * node.real("alpha"));
  if (!node.has(2) || node.real("beta") == 0)
    return result;
  return node.add(result, node.map(node.input(2), Formula() * node.real("beta")));
}

void addProducts(Converters &converters) {
  converters.insert({{"Gemm", gemm}, {"MatMul", matmul}});
}

} // namespace dx
