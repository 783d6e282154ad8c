#include "frontend/onnx/graph.h"

#include "support/error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

namespace dx {

static std::string declaredShapeText(const onnx::TensorShapeProto &shape) {
  auto text = [](const auto &size) {
    return size.dim_value() > 0   ? std::to_string(size.dim_value())
           : size.has_dim_param() ? size.dim_param()
                                  : "?";
  };
  return llvm::join(llvm::map_range(shape.dim(), text), "x");
}

/// The shape as --input_shape takes it, with a batch of one and a word for each other open size.
static std::string shapeTemplate(DimsRef declared) {
  std::vector<std::string> sizes;
  for (int64_t size : declared)
    sizes.push_back(size > 0 ? std::to_string(size) : sizes.empty() ? "1" : "SIZE");
  return sizes.empty() ? "1x3x224x224" : llvm::join(sizes, "x");
}

Dims inputShape(const onnx::ValueInfoProto &input, const InputShapes &shapes) {
  const onnx::TypeProto::Tensor &type = input.type().tensor_type();
  Dims declared(
      llvm::map_range(type.shape().dim(), [](const auto &size) { return size.dim_value(); }));
  auto isFixed = [](int64_t size) { return size > 0; };
  auto given = shapes.find(input.name());
  if (given == shapes.end()) {
    if (!type.has_shape() || !llvm::all_of(declared, isFixed))
      throw Error(std::format("input '{}' has open dimensions", input.name()),
                  "its shape is " +
                      (type.has_shape() ? declaredShapeText(type.shape()) : "unknown"),
                  std::format("fix them with --input_shape {}={}, or in the config's 'inputs'",
                              input.name(), shapeTemplate(declared)));
    return declared;
  }
  auto agrees = [&](int64_t own, int64_t size) { return !isFixed(own) || own == size; };
  if (!llvm::all_of(given->second, isFixed) ||
      (type.has_shape() && !std::ranges::equal(declared, given->second, agrees)))
    throw Error(std::format("input '{}' is given the wrong shape", input.name()),
                std::format("it is given {}, and the model has {}", shapeText(given->second),
                            declaredShapeText(type.shape())),
                "correct the config's 'inputs' or --input_shape");
  return given->second;
}

onnx::ValueInfoProto describe(const onnx::GraphProto &graph, const std::string &name) {
  for (const onnx::ValueInfoProto &info :
       llvm::concat<const onnx::ValueInfoProto>(graph.input(), graph.value_info(), graph.output()))
    if (info.name() == name)
      return info;
  onnx::ValueInfoProto info;
  info.set_name(name);
  return info;
}

std::optional<Dims> fixedShape(const onnx::ValueInfoProto &info) {
  const onnx::TypeProto::Tensor &type = info.type().tensor_type();
  Dims shape(llvm::map_range(type.shape().dim(), [](auto &size) { return size.dim_value(); }));
  bool fixed = type.has_shape() && llvm::all_of(shape, [](int64_t size) { return size > 0; });
  return fixed ? std::optional(shape) : std::nullopt;
}

std::string nameOf(const onnx::NodeProto &node) {
  const std::string &name =
      node.name().empty() && !node.output().empty() ? node.output(0) : node.name();
  return llvm::json::isUTF8(name) ? name : llvm::json::fixUTF8(name);
}

static llvm::StringSet<> localsOf(const onnx::GraphProto &graph) {
  llvm::StringSet<> locals;
  for (const onnx::ValueInfoProto &input : graph.input())
    locals.insert(input.name());
  for (const onnx::TensorProto &tensor : graph.initializer())
    locals.insert(tensor.name());
  for (const onnx::NodeProto &node : graph.node())
    locals.insert(node.output().begin(), node.output().end());
  return locals;
}

static void forEachName(onnx::GraphProto &graph, llvm::function_ref<void(std::string &)> visit) {
  for (auto *infos : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()})
    for (onnx::ValueInfoProto &info : *infos)
      visit(*info.mutable_name());
  for (onnx::TensorProto &tensor : *graph.mutable_initializer())
    visit(*tensor.mutable_name());
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    llvm::for_each(llvm::concat<std::string>(*node.mutable_input(), *node.mutable_output()), visit);
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        forEachName(*attribute.mutable_g(), visit);
  }
}

void renameLocals(onnx::GraphProto &graph, const std::string &suffix) {
  llvm::StringSet<> locals = localsOf(graph);
  forEachName(graph, [&](std::string &name) {
    name += !name.empty() && locals.contains(name) ? suffix : "";
  });
}

/// The tensors that a subgraph reads and does not give itself.
static std::vector<std::string> capturesOf(const onnx::GraphProto &graph) {
  std::vector<std::string> reads;
  for (const onnx::NodeProto &node : graph.node())
    llvm::append_range(reads, readsOf(node));
  for (const onnx::ValueInfoProto &output : graph.output())
    reads.push_back(output.name());
  llvm::StringSet<> locals = localsOf(graph);
  llvm::erase_if(reads, [&](const std::string &name) { return locals.contains(name); });
  return reads;
}

std::vector<std::string> readsOf(const onnx::NodeProto &node) {
  std::vector<std::string> reads(node.input().begin(), node.input().end());
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (attribute.has_g())
      llvm::append_range(reads, capturesOf(attribute.g()));
  llvm::erase(reads, "");
  return reads;
}

std::vector<const onnx::NodeProto *> neededNodes(const onnx::GraphProto &graph) {
  llvm::StringMap<int> producers;
  for (auto [index, node] : llvm::enumerate(graph.node()))
    for (const std::string &name : node.output())
      producers[name] = static_cast<int>(index);

  // Depth first, because files should be in order already but not all are.
  struct Visit {
    const onnx::NodeProto *node;
    std::vector<std::string> reads;
    size_t done = 0;
  };
  std::vector<bool> seen(graph.node_size());
  std::vector<const onnx::NodeProto *> nodes;
  std::vector<Visit> stack;
  auto visit = [&](const std::string &name) {
    if (auto found = producers.find(name); found != producers.end() && !seen[found->second]) {
      seen[found->second] = true;
      stack.push_back({&graph.node(found->second), readsOf(graph.node(found->second))});
    }
  };
  for (const onnx::ValueInfoProto &output : graph.output())
    for (visit(output.name()); !stack.empty();) {
      if (Visit &top = stack.back(); top.done < top.reads.size()) {
        visit(top.reads[top.done++]);
        continue;
      }
      nodes.push_back(stack.back().node);
      stack.pop_back();
    }
  return nodes;
}

} // namespace dx
