// Einsum, as a chain of matrix products. Each axis has a label: a letter, or a digit for one of
// those that an ellipsis stands for.
#include "frontend/onnx/ops/shared.h"

#include "llvm/ADT/StringExtras.h"

using mlir::Value;

namespace dx {
namespace {

/// Each label stands once. Axes of size 1 are left out, which makes them broadcast.
struct Term {
  Value value;
  std::string labels;

  bool has(char label) const { return llvm::is_contained(labels, label); }
  int64_t size(char label) const {
    return has(label) ? npu::shapeOf(value)[labels.find(label)] : 1;
  }
  Dims sizes(const std::string &some) const {
    return Dims(llvm::map_range(some, [&](char label) { return size(label); }));
  }
};

std::string only(std::string labels, llvm::function_ref<bool(char)> keeps) {
  llvm::erase_if(labels, std::not_fn(keeps));
  return labels;
}

/// The term with these axes. Those that it lacks have size 1.
Value arranged(Node &node, const Term &term, const std::string &labels) {
  Dims order;
  for (char label : labels)
    if (term.has(label))
      order.push_back(static_cast<int64_t>(term.labels.find(label)));
  return node.reshape(node.transpose(term.value, order), term.sizes(labels));
}

/// Sums the term over the labels that `needed` lacks.
Term summed(Node &node, const Term &term, llvm::StringRef needed) {
  Dims axes;
  for (auto [axis, label] : llvm::enumerate(term.labels))
    if (!needed.contains(label))
      axes.push_back(static_cast<int64_t>(axis));
  std::string kept = only(term.labels, [&](char label) { return needed.contains(label); });
  return {node.reshape(node.reduce(Combine::Add, term.value, axes), term.sizes(kept)), kept};
}

/// A label that stands twice takes the diagonal.
Term termOf(Node &node, Value value, std::string labels) {
  for (size_t axis = labels.size(); axis-- > 0;) {
    Dims shape(npu::shapeOf(value));
    size_t first = labels.find(labels[axis]);
    int64_t size = shape[axis];
    if (size > 1 && first == axis)
      continue;
    shape.erase(shape.begin() + axis);
    if (size > 1) {
      Value paired = node.transpose(value, movingAxis(labels.size(), axis, first + 1));
      value = node.slice(node.reshape(paired, replaced(shape, first, size * size)), first, 0, size,
                         size + 1);
    }
    value = node.reshape(value, shape);
    labels.erase(axis, 1);
  }
  return {value, labels};
}

Term contract(Node &node, Term lhs, Term rhs, const std::string &needed) {
  lhs = summed(node, lhs, needed + rhs.labels);
  rhs = summed(node, rhs, needed + lhs.labels);
  std::string batch =
      only(lhs.labels, [&](char c) { return rhs.has(c) && llvm::is_contained(needed, c); });
  std::string depth = only(lhs.labels, [&](char c) { return !llvm::is_contained(needed, c); });
  std::string rows = only(lhs.labels, [&](char c) { return !rhs.has(c); });
  std::string columns = only(rhs.labels, [&](char c) { return !lhs.has(c); });
  std::string labels = batch + rows + columns;
  if (depth.empty()) {
    Value left = arranged(node, lhs, labels);
    return {node.mul(left, arranged(node, rhs, labels)), labels};
  }
  auto matrices = [&](const Term &term, const std::string &down, const std::string &across) {
    return node.reshape(
        arranged(node, term, batch + down + across),
        {product(term.sizes(batch)), product(term.sizes(down)), product(term.sizes(across))});
  };
  Value left = matrices(lhs, rows, depth);
  Value products = multiply(node, left, matrices(rhs, depth, columns));
  return {node.reshape(products, joined({lhs.sizes(batch + rows), rhs.sizes(columns)})), labels};
}

/// With digits for the ellipsis, counting down to 0 so that they line up as in broadcasting.
std::string expanded(llvm::StringRef labels, size_t hidden) {
  auto [before, after] = labels.split("...");
  return labels.contains("...")
             ? (before + llvm::StringRef("9876543210").take_back(hidden) + after).str()
             : labels.str();
}

Results einsum(Node &node) {
  std::string equation = only(node.text("equation"), [](char c) { return c != ' '; });
  auto [left, right] = llvm::StringRef(equation).split("->");
  std::vector<Term> terms;
  size_t hidden = 0;
  for (llvm::StringRef text : llvm::split(left, ',')) {
    size_t i = terms.size();
    size_t own = node.rank(i) - llvm::count_if(text, llvm::isAlpha);
    std::string labels = expanded(text, own);
    Node::require(labels.size() == node.rank(i), "its equation does not match its inputs");
    hidden = std::max(hidden, own);
    terms.push_back(termOf(node, node.input(i), labels));
  }
  Node::require(terms.size() == node.inputCount(), "its equation does not match its inputs");

  // With no arrow, the result has the letters that stand once, in order.
  std::string once =
      only(left.str(), [left = left](char c) { return llvm::isAlpha(c) && left.count(c) == 1; });
  llvm::sort(once);
  std::string output =
      expanded(llvm::StringRef(equation).contains("->") ? right.str() : "..." + once, hidden);
  Term result = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) {
    std::string needed = output;
    for (const Term &later : llvm::drop_begin(terms, i + 1))
      needed += later.labels;
    result = contract(node, result, terms[i], needed);
  }
  return arranged(node, summed(node, result, output), output);
}

} // namespace

void addEinsum(Converters &converters) { converters["Einsum"] = {einsum}; }

} // namespace dx
