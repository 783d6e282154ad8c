#include "frontend/onnx/cut.h"

#include "runtime/spelling.h"

#include "llvm/ADT/StringExtras.h"

#include <onnx/shape_inference/implementation.h>

#include <set>

namespace dx {
namespace {

using Names = std::vector<std::string>;
using NameSet = std::set<std::string>;

/// `start`, and every name that `next` leads to from there.
NameSet reachable(llvm::ArrayRef<std::string> start, const std::map<std::string, Names> &next) {
  NameSet seen;
  for (Names pending = start; !pending.empty();) {
    std::string name = std::move(pending.back());
    pending.pop_back();
    if (auto found = next.find(name); seen.insert(name).second && found != next.end())
      llvm::append_range(pending, found->second);
  }
  return seen;
}

/// `sources`, and the tensors that vary with their values.
NameSet computedFrom(const onnx::GraphProto &graph, const Names &sources) {
  std::map<std::string, Names> results;
  for (const onnx::NodeProto &node : graph.node())
    if (node.op_type() != "Shape" && node.op_type() != "Size")
      for (const std::string &name : readsOf(node))
        llvm::append_range(results[name], node.output());
  return reachable(sources, results);
}

/// `outputs`, and the tensors that they need back to `inputs`.
NameSet neededFor(const onnx::GraphProto &graph, llvm::ArrayRef<std::string> outputs,
                  const Names &inputs) {
  std::map<std::string, Names> operands;
  for (const onnx::NodeProto &node : graph.node())
    for (const std::string &name : node.output())
      if (!llvm::is_contained(inputs, name))
        operands[name] = readsOf(node);
  return reachable(outputs, operands);
}

void setShape(onnx::ValueInfoProto &info, DimsRef shape) {
  onnx::TypeProto::Tensor &type = *info.mutable_type()->mutable_tensor_type();
  // Nothing tells the type of a custom op's result.
  if (type.elem_type() == onnx::TensorProto::UNDEFINED)
    type.set_elem_type(onnx::TensorProto::FLOAT);
  type.mutable_shape()->clear_dim();
  for (int64_t size : shape)
    type.mutable_shape()->add_dim()->set_dim_value(size);
}

/// Gives inputs their `shapes`, and infers the types and shapes of the other tensors.
void inferShapes(OnnxModel &model, const InputShapes &shapes) {
  onnx::GraphProto &graph = *model.proto.mutable_graph();
  for (onnx::ValueInfoProto &input : *graph.mutable_input())
    if (shapes.contains(input.name()))
      setShape(input, shapes.at(input.name()));
  // Stored shapes are often stale. Only those that cannot be inferred are kept.
  NameSet custom;
  for (const onnx::NodeProto &node : graph.node())
    if (!isStandardDomain(node.domain()))
      custom.insert(node.output().begin(), node.output().end());
  for (auto *infos : {graph.mutable_value_info(), graph.mutable_output()})
    for (onnx::ValueInfoProto &info : *infos)
      if (!custom.contains(info.name()) && info.type().has_tensor_type())
        info.mutable_type()->mutable_tensor_type()->clear_shape();
  try {
    onnx::shape_inference::InferShapes(
        model.proto, onnx::OpSchemaRegistry::Instance(),
        onnx::ShapeInferenceOptions(false, 0, /*data_prop_val=*/true));
  } catch (const std::exception &error) {
    throw Error("cannot infer the model's types and shapes", error.what(),
                "check the model with onnx.checker");
  }
}

template <class T, class Predicate>
void keepIf(google::protobuf::RepeatedPtrField<T> *entries, Predicate keep) {
  entries->erase(std::stable_partition(entries->begin(), entries->end(), keep), entries->end());
}

/// cutAtTensors, once types are inferred.
void extract(onnx::GraphProto &graph, llvm::ArrayRef<NamedShape> inputs,
             llvm::ArrayRef<std::string> outputs) {
  Names given;
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> newInputs;
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> newOutputs;
  for (const auto &[name, shape] : inputs)
    setShape(*newInputs.Add() = describe(graph, given.emplace_back(name)), shape);
  for (const std::string &name : outputs)
    newOutputs.Add(describe(graph, name));

  NameSet needed = neededFor(graph, outputs, given);
  auto isKept = [&](const std::string &name) {
    return needed.contains(name) && !llvm::is_contained(given, name);
  };
  for (const onnx::ValueInfoProto &input : graph.input())
    if (isKept(input.name()))
      *newInputs.Add() = input;
  keepIf(graph.mutable_node(), [&](auto &node) { return llvm::any_of(node.output(), isKept); });
  keepIf(graph.mutable_initializer(), [&](auto &tensor) { return isKept(tensor.name()); });
  keepIf(graph.mutable_value_info(), [&](auto &info) {
    return isKept(info.name()) && !llvm::is_contained(outputs, info.name());
  });
  // A node that stays for one result may have another that is now an input.
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (std::string &name : *node.mutable_output())
      if (llvm::is_contained(given, name))
        name += " (cut off)";
  graph.mutable_input()->Swap(&newInputs);
  graph.mutable_output()->Swap(&newOutputs);
}

void addOnce(Names &names, const std::string &name) {
  if (!llvm::is_contained(names, name))
    names.push_back(name);
}

/// The operands of the nodes, but for their constants.
Names tensorsBefore(const OnnxModel &model, llvm::ArrayRef<std::string> nodes) {
  NameSet varying = computedFrom(model.proto.graph(), inputNames(model.proto.graph()));
  Names tensors;
  for (const std::string &node : nodes) {
    Names operands = readsOf(findNode(model, node));
    std::erase_if(operands, [&](const std::string &name) { return !varying.contains(name); });
    if (operands.empty())
      throw Error(std::format("cannot start at node '{}'", node), "it reads only constants",
                  "name a node that the model's inputs lead to");
    for (const std::string &name : operands)
      addOnce(tensors, name);
  }
  return tensors;
}

/// The results of the nodes, but for extra ones that nothing reads, such as a Dropout's mask.
Names tensorsAfter(const OnnxModel &model, llvm::ArrayRef<std::string> nodes) {
  const onnx::GraphProto &graph = model.proto.graph();
  NameSet used = neededFor(graph, namesOf(graph.output()), {});
  Names tensors;
  for (const std::string &node : nodes)
    for (auto [index, name] : llvm::enumerate(findNode(model, node).output()))
      if (used.contains(name) || (index == 0 && !name.empty()))
        addOnce(tensors, name);
  return tensors;
}

Names outputsReached(const onnx::GraphProto &graph, const Names &inputs) {
  NameSet reached = computedFrom(graph, inputs);
  Names outputs = namesOf(graph.output());
  std::erase_if(outputs, [&](const std::string &name) { return !reached.contains(name); });
  return outputs;
}

/// Checks the shapes of old inputs here, because the importer never sees those that are cut off.
void checkShapes(const onnx::GraphProto &graph, const Names &newInputs, const InputShapes &shapes) {
  Names known = inputNames(graph);
  for (const std::string &name : newInputs)
    addOnce(known, name);
  for (const auto &[name, shape] : shapes) {
    if (!llvm::is_contained(known, name))
      throw Error(std::format("the model has no input '{}'", name),
                  "its inputs, before and after the cut, are: " + llvm::join(known, ", "),
                  "correct the config's 'inputs' or --input_shape");
    inputShape(describe(graph, name), shapes);
  }
}

/// The shape of one of the outputs of `front`. Inference cannot follow all shape arithmetic, and
/// then a run on zeros tells.
Dims shapeAfter(const OnnxModel &front, const std::string &name) {
  if (std::optional<Dims> shape = fixedShape(describe(front.proto.graph(), name)))
    return *shape;
  return concerning(
      std::format("cannot tell the shape of '{0}', which --input_shape {0}=... can give", name),
      [&] {
        std::vector<NamedTensor> zeros;
        for (const NamedShape &input : fixedInputs(front, {}))
          zeros.push_back({input.name, Tensor::filled(DType::F32, input.shape, 0)});
        return OnnxModel(front).session().run(zeros, {name})[0].shape();
      });
}

} // namespace

Names inputNames(const onnx::GraphProto &graph) {
  Names weights = namesOf(graph.initializer());
  Names names = namesOf(graph.input());
  std::erase_if(names, [&](const std::string &name) { return llvm::is_contained(weights, name); });
  return names;
}

const onnx::NodeProto &findNode(const OnnxModel &model, const std::string &name) {
  const auto &nodes = model.proto.graph().node();

  Names names;
  for (const onnx::NodeProto &node : nodes) {
    names.push_back(nameOf(node));
    if (names.back() == name)
      return node;
  }
  Names hints;
  for (auto [node, nodeName] : llvm::zip(nodes, names)) {
    if (llvm::is_contained(node.output(), name))
      hints.push_back(std::format("'{}' gives it", nodeName));
    if (llvm::is_contained(node.input(), name))
      hints.push_back(std::format("'{}' reads it", nodeName));
  }
  std::string summary = std::format("the model has no node '{}'", name);
  if (!hints.empty())
    throw Error(summary, "that is the name of a tensor", "name a node: " + llvm::join(hints, ", "));
  throw Error(summary, "no node or tensor has that name",
              suggestion(name, names, "'dx_com inspect MODEL.onnx --json' lists the nodes"));
}

std::vector<NamedShape> fixedInputs(const OnnxModel &model, const InputShapes &given) {
  std::vector<NamedShape> inputs;
  for (const std::string &name : inputNames(model.proto.graph()))
    inputs.push_back({name, inputShape(describe(model.proto.graph(), name), given)});
  return inputs;
}

void cutAtTensors(OnnxModel &model, llvm::ArrayRef<NamedShape> inputs,
                  llvm::ArrayRef<std::string> outputs) {
  onnx::GraphProto &graph = *model.proto.mutable_graph();
  Names names;
  for (const NamedShape &input : inputs)
    names.push_back(input.name);
  if (names == inputNames(graph) && llvm::equal(outputs, namesOf(graph.output())))
    return;
  Names known = namesOf(graph.input());
  llvm::append_range(known, namesOf(graph.initializer()));
  for (const onnx::NodeProto &node : graph.node())
    llvm::append_range(known, node.output());
  llvm::append_range(names, outputs);
  for (const std::string &name : names)
    if (!llvm::is_contained(known, name))
      throw Error(std::format("the model has no tensor '{}'", name), "",
                  suggestion(name, known, "check that it is the right model"));
  inferShapes(model, {});
  extract(graph, inputs, outputs);
}

NodeCut cutAtNodes(OnnxModel &model, llvm::ArrayRef<std::string> inputNodes,
                   llvm::ArrayRef<std::string> outputNodes, const InputShapes &shapes) {
  onnx::GraphProto &graph = *model.proto.mutable_graph();
  Names old = inputNames(graph);
  Names starts = tensorsBefore(model, inputNodes);
  Names outputs =
      outputNodes.empty() ? outputsReached(graph, starts) : tensorsAfter(model, outputNodes);
  NameSet needed = neededFor(graph, outputs, starts);
  for (const std::string &node : inputNodes)
    if (llvm::none_of(findNode(model, node).output(), [&](auto &name) {
          return needed.contains(name) && !llvm::is_contained(starts, name);
        }))
      throw Error(std::format("cannot start at node '{}'", node),
                  "the outputs do not need it: it lies after them, beside them or before another "
                  "input node",
                  "leave it out, or stop at other nodes");

  Names fresh = starts;
  std::erase_if(fresh, [&](const std::string &name) { return llvm::is_contained(old, name); });
  checkShapes(graph, fresh, shapes);
  inferShapes(model, shapes);
  NodeCut cut;
  if (!fresh.empty())
    extract(*cut.front.emplace(model).proto.mutable_graph(), {}, fresh);
  std::vector<NamedShape> inputs;
  for (const std::string &name : fresh) {
    inputs.push_back(
        {name, shapes.contains(name) ? shapes.at(name) : shapeAfter(*cut.front, name)});
    cut.shapes[name] = inputs.back().shape;
  }
  extract(graph, inputs, outputs);
  for (const std::string &name : old) {
    if (needed.contains(name) && shapes.contains(name))
      cut.shapes[name] = shapes.at(name);
    if (needed.contains(name) && !fresh.empty() && !llvm::is_contained(starts, name))
      cut.bypassing.push_back(name);
  }
  return cut;
}

} // namespace dx
