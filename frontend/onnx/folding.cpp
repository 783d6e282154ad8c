#include "frontend/onnx/folding.h"

#include "runtime/onnx_types.h"

namespace dx {

static Tensor shapeTensor(const onnx::NodeProto &node, DimsRef shape) {
  if (node.op_type() == "Size")
    return Tensor::of<int64_t>({product(shape)}, {});
  int64_t rank = std::ssize(shape);
  int64_t start = 0;
  int64_t end = rank;
  for (const onnx::AttributeProto &bound : node.attribute())
    (bound.name() == "start" ? start : end) =
        std::clamp<int64_t>(bound.i() < 0 ? bound.i() + rank : bound.i(), 0, rank);
  return Tensor::of(shape.take_front(end).drop_front(std::min(start, end)));
}

/// Runs the node alone in ONNX Runtime, which knows every op.
static std::vector<Tensor> evaluate(const OnnxModel &model, const onnx::NodeProto &node,
                                    llvm::ArrayRef<Imported> inputs) {
  onnx::ModelProto single;
  single.set_ir_version(onnx::IR_VERSION);
  *single.mutable_opset_import() = model.proto.opset_import();
  onnx::GraphProto &graph = *single.mutable_graph();
  graph.set_name("fold");
  graph.add_node()->CopyFrom(node);
  std::vector<NamedTensor> feeds;
  for (auto [name, input] : llvm::zip(node.input(), inputs)) {
    if (name.empty() ||
        llvm::is_contained(llvm::map_range(feeds, std::mem_fn(&NamedTensor::name)), name))
      continue;
    feeds.push_back({name, input.constant});
    onnx::ValueInfoProto &info = *graph.add_input();
    info.set_name(name);
    info.mutable_type()->mutable_tensor_type()->set_elem_type(onnxTypeOf(input.constant.type()));
  }
  std::vector<std::string> names;
  for (const std::string &name : node.output())
    if (!name.empty())
      graph.add_output()->set_name(names.emplace_back(name));

  std::vector<Tensor> results = OnnxModel{std::move(single)}.session().run(feeds, names);
  for (auto [index, name] : llvm::enumerate(node.output()))
    if (name.empty())
      results.emplace(results.begin() + static_cast<int64_t>(index));
  return results;
}

std::optional<std::vector<Tensor>> fold(const OnnxModel &model, const onnx::NodeProto &node,
                                        llvm::ArrayRef<Imported> inputs) {
  const std::string &type = node.op_type();
  if (isStandardDomain(node.domain())) {
    if (type == "Shape" || type == "Size")
      return {{shapeTensor(node, inputs[0].shape())}};
    if (type == "Constant" && node.attribute_size() == 1 && node.attribute(0).has_t())
      return {{model.tensorOf(node.attribute(0).t())}};
    if (type == "Identity" && inputs[0].constant)
      return {{inputs[0].constant}};
  }
  // A subgraph may use values from around it, and random numbers differ from run to run.
  bool varies =
      llvm::any_of(inputs, [](const Imported &input) { return input.value != nullptr; }) ||
      llvm::any_of(node.attribute(), [](const auto &entry) { return entry.has_g(); }) ||
      type.starts_with("Random") || type == "Bernoulli" || type == "Multinomial";
  return varies ? std::nullopt : std::optional(evaluate(model, node, inputs));
}

} // namespace dx
