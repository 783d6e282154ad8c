// Matrix products.
#include "frontend/onnx/node.h"

using mlir::Value;

namespace dx {

/// A view of an operand as a matrix, or as a batch of them.
struct Matrices {
  size_t input;
  /// After it is transposed, if it is.
  Dims shape;
  bool transposed = false;

  Value value(Node &node) const {
    return transposed ? node.transpose(node.input(input), {1, 0})
                      : node.reshape(node.input(input), shape);
  }
};

/// NumPy's matmul.
static Value multiply(Node &node, const Matrices &lhs, const Matrices &rhs) {
  DimsRef a = lhs.shape;
  DimsRef b = rhs.shape;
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
  if (node.isKnown(rhs.input) && product(b) == depth * columns) {
    Tensor weights = node.known(rhs.input).cast(DType::F32);
    weights = rhs.transposed ? weights : weights.reshape({depth, columns}).transpose({1, 0});
    Value rows = node.reshape(lhs.value(node), {1, 1, product(a) / depth, depth});
    return node.reshape(node.conv(rows, node.constant(weights.reshape({columns, 1, 1, depth}))),
                        shape);
  }
  auto batched = [&](const Matrices &operand) {
    DimsRef matrix = DimsRef(operand.shape).take_back(2);
    Dims all = batch;
    all.append(matrix.begin(), matrix.end());
    return node.reshape(node.broadcast(operand.value(node), all),
                        {product(batch), matrix[0], matrix[1]});
  };
  Value left = batched(lhs);
  return node.reshape(node.matmul(left, batched(rhs)), shape);
}

static Results matmul(Node &node) {
  Node::require(product(node.shape(0)) > 0 && product(node.shape(1)) > 0 && node.rank(0) > 0 &&
                    node.rank(1) > 0,
                "an operand is empty or a scalar");
  // A vector is a matrix of one row on the left, and of one column on the right.
  bool row = node.rank(0) == 1;
  bool column = node.rank(1) == 1;
  Value result = multiply(node, {0, row ? Dims{1, node.shape(0)[0]} : node.shape(0)},
                          {1, column ? Dims{node.shape(1)[0], 1} : node.shape(1)});
  Dims shape(npu::shapeOf(result));
  shape.erase(shape.end() - (row ? 2 : 1), shape.end() - (column ? 0 : 1));
  return node.reshape(result, shape);
}

static Results gemm(Node &node) {
  auto operand = [&](size_t input, const char *attribute) {
    Node::require(node.rank(input) == 2 && product(node.shape(input)) > 0,
                  "its operands are not matrices");
    bool transposed = node.integer(attribute) != 0;
    return Matrices{input, transposed ? permuted(node.shape(input), {1, 0}) : node.shape(input),
                    transposed};
  };
  Value products = multiply(node, operand(0, "transA"), operand(1, "transB"));
  Value result = node.map(products, Formula() * node.real("alpha"));
  if (!node.has(2) || node.real("beta") == 0)
    return result;
  return node.add(result, node.map(node.input(2), Formula() * node.real("beta")));
}

void addProducts(Converters &converters) {
  converters.insert({{"Gemm", gemm}, {"MatMul", matmul}});
}

} // namespace dx
