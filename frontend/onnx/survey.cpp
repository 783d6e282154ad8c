#include "frontend/onnx/survey.h"

#include "dialects/diagnostics.h"
#include "frontend/onnx/kernels.h"
#include "runtime/onnx_types.h"
#include "support/limits.h"
#include "support/text.h"
#include "targets/program.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

#include <onnx/defs/schema.h>

using namespace mlir;

namespace dx {
namespace {

constexpr int kOldestOpset = 7;

void checkOpset(const OnnxModel &model) {
  int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  if (model.opset() == 0)
    throw Error("the model is no neural network", "it uses none of the ops of ONNX's main domain",
                "run it in ONNX Runtime");
  if (model.opset() < kOldestOpset || model.opset() > newest)
    throw Error(std::format("the model has opset {}", model.opset()),
                std::format("opsets {} to {} are supported", kOldestOpset, newest),
                "export it with one of those");
}

void checkNode(const onnx::NodeProto &node, int opset) {
  const char *fix = "replace it with ops from docs/operators.md, write a kernel for it, or cut the "
                    "model before it with --compile_output_nodes";
  if (!isStandardDomain(node.domain())) {
    if (node.domain() != "ai.onnx.ml" && node.domain() != "com.microsoft")
      throw Error("the op is not supported",
                  std::format("it is a custom op, of domain '{}'", node.domain()), fix);
    return;
  }
  const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(node.op_type(), opset);
  if (!schema)
    throw Error("the op is unknown", std::format("opset {} of ONNX has no such op", opset), fix);
  try {
    // Exporters went on writing Upsample after it was deprecated, which is all that would be said.
    if (!schema->Deprecated())
      schema->Verify(node);
  } catch (const std::exception &error) {
    throw Error("it is not valid ONNX", error.what(), "export the model again");
  }
}

bool is(const onnx::NodeProto &node, std::initializer_list<const char *> types) {
  return isStandardDomain(node.domain()) && llvm::is_contained(types, node.op_type());
}

Tensor shapeTensor(const onnx::NodeProto &node, DimsRef shape) {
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

/// A loop that can stop early often has the largest count that there is, and is left alone.
void checkTrips(const onnx::NodeProto &loop, const Tensor &count) {
  const onnx::GraphProto &body = loop.attribute(0).g();
  if (!count || count.size() != 1 || body.input_size() < 2 || body.output().empty())
    return;
  auto passesOn = [&](const onnx::NodeProto &node) {
    return is(node, {"Identity"}) && llvm::is_contained(node.input(), body.input(1).name()) &&
           llvm::is_contained(node.output(), body.output(0).name());
  };
  bool goesOn =
      body.output(0).name() == body.input(1).name() || llvm::any_of(body.node(), passesOn);
  if (int64_t trips = count.toVector<int64_t>()[0]; goesOn && trips > kMostLoopTrips)
    throw Error(std::format("it makes {}", counted(trips, "trip")),
                std::format("the limit is {}", withCommas(kMostLoopTrips)),
                "run that loop in your own code");
}

void checkMacs(npu::Accumulating op) {
  if (op.getMacs() > kMostMacs)
    throw Error(std::format("it has {}", counted(op.getMacs(), "MAC")),
                std::format("the limit for a node is {}", withCommas(kMostMacs)),
                "give the model smaller inputs");
}

Known constantOf(const onnx::TensorProto &tensor, const OnnxModel &model) {
  Known known{{.type = tensor.data_type()}};
  if (hasDType(tensor.data_type()))
    known.constant = model.tensorOf(tensor);
  else
    known.exotic = &tensor;
  return known;
}

} // namespace

DictionaryAttr portAttributes(Builder &builder, const std::string &name, int type) {
  if (!llvm::json::isUTF8(name))
    throw Error(std::format("the name '{}' is not UTF-8", llvm::json::fixUTF8(name)),
                "ONNX requires that of all names", "rename that input or output");
  if (!hasDType(type))
    throw Error(
        std::format("'{}' cannot be an input or an output", name),
        "it is not a tensor of booleans, of integers of 8 to 64 bits or of floats of 16 to 64 bits",
        "export the model with one of those types there");
  NamedAttrList attributes;
  attributes.set(npu::kName, builder.getStringAttr(name));
  if (!isReal(type))
    attributes.set(npu::kType, builder.getStringAttr(nameOf(dtypeOfOnnx(type))));
  return attributes.getDictionary(builder.getContext());
}

NodeSurvey::NodeSurvey(OnnxModel &model, const ImportOptions &options, func::FuncOp function)
    : model_(model), kernels_(options.kernels), function_(function),
      builder_(OpBuilder::atBlockEnd(&function.front())) {
  checkOpset(model);
  onnx::GraphProto &graph = *model.proto.mutable_graph();
  for (onnx::TensorProto &tensor : *graph.mutable_initializer())
    addConstant(tensor.name(), tensor);
  addInputs(options.shapes);
  visit(graph);
  if (!options.aggressivePartitioning && unknown_.empty())
    moveStrandedNodes();
}

void NodeSurvey::addConstant(const std::string &name, onnx::TensorProto &tensor) {
  // The bytes are released as they are converted, so that weights are not held twice.
  scope_[name] = constantOf(tensor, model_);
  if (scope_[name].constant)
    delete tensor.release_raw_data();
}

void NodeSurvey::receive(Known &known, Value value) {
  known.value = value;
  if (!isReal(known.type))
    npu::fixEncoding(value, wholeEncodingOf(known.type));
}

void NodeSurvey::addInputs(const InputShapes &shapes) {
  std::vector<std::string> names;
  for (const onnx::ValueInfoProto &input : model_.proto.graph().input()) {
    // Old models list their weights as inputs too.
    if (scope_.contains(input.name()))
      continue;
    Known &known = scope_[names.emplace_back(input.name())];
    known.type = input.type().tensor_type().elem_type();
    DictionaryAttr attributes = portAttributes(builder_, input.name(), known.type);
    known.runTimeShape = inputShape(input, shapes);
    checkSize(std::format("input '{}'", input.name()), known.runTimeShape);
    unsigned index = function_.getNumArguments();
    std::ignore = function_.insertArgument(
        index, RankedTensorType::get(known.runTimeShape, builder_.getF32Type()), attributes,
        nodeLocation(builder_.getContext(), input.name(), "input"));
    receive(known, function_.getArgument(index));
  }
  for (const auto &[name, shape] : shapes)
    if (!llvm::is_contained(names, name))
      throw Error(std::format("the model has no input '{}'", name),
                  "its inputs are: " + llvm::join(names, ", "),
                  "correct the config's 'inputs' or --input_shape");
  if (names.empty() || model_.proto.graph().output().empty())
    throw Error("the model has no input or no output", "", "export it again");
}

Known &NodeSurvey::lookUp(const std::string &name) {
  auto found = scope_.find(name);
  if (found == scope_.end())
    throw Error(std::format("nothing gives the tensor '{}'", name), "",
                "check the model with onnx.checker");
  return found->second;
}

void NodeSurvey::visit(const onnx::GraphProto &graph) {
  std::vector<const onnx::NodeProto *> nodes = neededNodes(graph);
  for (const onnx::ValueInfoProto &output : graph.output())
    used_.insert(output.name());
  for (const onnx::NodeProto *node : nodes)
    for (const std::string &name : readsOf(*node))
      used_.insert(name);
  for (const onnx::NodeProto *node : nodes)
    visit(*node);
}

void NodeSurvey::visit(const onnx::NodeProto &node) {
  Step step{&node, {nameOf(node), node.op_type(), Place::Unchecked}};
  try {
    if (isStandardDomain(node.domain()) || !kernels_.contains(qualifiedOp(node)))
      checkNode(node, model_.opset());
    if (llvm::none_of(readsOf(node),
                      [&](const std::string &name) { return unknown_.contains(name); }))
      place(step);
  } catch (const Error &error) {
    step.placement.place = Place::Unsupported;
    step.placement.reason = error.what();
  }
  if (step.placement.place >= Place::Unsupported)
    unknown_.insert(node.output().begin(), node.output().end());
  steps_.push_back(step);
}

/// An If whose condition is known, as one on a shape is, stands for the nodes of one branch.
void NodeSurvey::inlineBranch(const onnx::NodeProto &node) {
  const char *wanted =
      lookUp(node.input(0)).constant.toVector<float>().at(0) != 0 ? "then_branch" : "else_branch";
  auto attribute =
      llvm::find_if(node.attribute(), [&](const auto &entry) { return entry.name() == wanted; });
  onnx::GraphProto &branch = branches_.emplace_back(attribute->g());
  renameLocals(branch, " in " + node.output(0));
  for (onnx::TensorProto &tensor : *branch.mutable_initializer())
    addConstant(tensor.name(), tensor);
  for (auto [inner, outer] : llvm::zip(*branch.mutable_output(), node.output())) {
    onnx::NodeProto &link = *branch.add_node();
    link.set_op_type("Identity");
    link.add_input(std::exchange(*inner.mutable_name(), outer));
    link.add_output(outer);
  }
  visit(branch);
}

/// Folds the commonest nodes without ONNX Runtime.
bool NodeSurvey::foldDirectly(const onnx::NodeProto &node) {
  if (is(node, {"Constant"}) && node.attribute_size() == 1 && node.attribute(0).has_t()) {
    scope_[node.output(0)] = constantOf(node.attribute(0).t(), model_);
    return true;
  }
  if (!is(node, {"Shape", "Size", "Identity", "If"}))
    return false;
  Known input = lookUp(node.input(0));
  if (is(node, {"Shape", "Size"}) && input) {
    scope_[node.output(0)] = {
        {shapeTensor(node, input.shape()), nullptr, onnx::TensorProto::INT64}};
    return true;
  }
  if (!input.constant)
    return false;
  if (is(node, {"If"}))
    inlineBranch(node);
  else
    scope_[node.output(0)] = input;
  return true;
}

/// A standard op's arithmetic on shapes stays with the importer.
bool NodeSurvey::hasKernel(const onnx::NodeProto &node) {
  auto readsReals = [&](const std::string &name) {
    return !name.empty() && isReal(lookUp(name).type);
  };
  return kernels_.contains(qualifiedOp(node)) &&
         (!isStandardDomain(node.domain()) || llvm::any_of(node.input(), readsReals));
}

void NodeSurvey::place(Step &step) {
  const onnx::NodeProto &node = *step.node;
  if (hasKernel(node)) {
    convert(node);
    step.placement.place = Place::Npu;
    step.heavy = true;
    return;
  }
  step.placement.place = Place::Folded;
  if (foldDirectly(node))
    return;
  if (is(node, {"Loop"}) && !node.input(0).empty())
    checkTrips(node, lookUp(node.input(0)).constant);
  std::vector<std::string> reads = readsOf(node);
  if (llvm::any_of(reads, [&](const std::string &name) { return lookUp(name).open; })) {
    step.placement = {nameOf(node), node.op_type(), Place::Host,
                      "it reads a value whose shape only the host can know"};
    step.open = true;
    for (const std::string &name : usedOutputs(node))
      scope_[name] = {.open = true};
    return;
  }
  if (llvm::all_of(reads, [&](const std::string &name) { return lookUp(name).isConstant(); }))
    return placeInRuntime(step);

  Block &body = function_.front();
  Operation *last = body.empty() ? nullptr : &body.back();
  try {
    convert(node);
  } catch (const Unsupported &reason) {
    step.placement.reason = reason.what();
    return placeInRuntime(step);
  }
  auto added = llvm::make_range(last ? std::next(last->getIterator()) : body.begin(), body.end());
  for (Operation &op : added)
    if (auto sum = dyn_cast<npu::Accumulating>(op))
      checkMacs(sum);
  step.heavy = llvm::any_of(added, llvm::IsaPred<npu::ConvOp, npu::MatMulOp>);
  if (!llvm::all_of(usedOutputs(node),
                    [&](const std::string &name) { return lookUp(name).isConstant(); }))
    step.placement.place = Place::Npu;
}

std::vector<std::string> NodeSurvey::usedOutputs(const onnx::NodeProto &node) const {
  std::vector<std::string> names;
  llvm::copy_if(node.output(), std::back_inserter(names),
                [&](const std::string &name) { return used_.contains(name); });
  return names;
}

void NodeSurvey::convert(const onnx::NodeProto &node) {
  std::vector<Imported> inputs;
  for (const std::string &name : node.input()) {
    Node::require(name.empty() || !lookUp(name).exotic,
                  "the NPU does not have the type of one of its constants");
    inputs.push_back(name.empty() ? Imported() : lookUp(name));
  }
  Location location = nodeLocation(builder_.getContext(), nameOf(node), node.op_type());
  std::vector<Imported> outputs =
      hasKernel(node)
          ? std::vector{convertKernel(builder_, location, node, model_.opset(), inputs,
                                      kernels_.at(qualifiedOp(node)))}
          : Node({builder_, location}, node, model_.opset(), std::move(inputs)).convert();
  for (auto [index, name] : llvm::enumerate(node.output()))
    Node::require(index < outputs.size() || !used_.contains(name),
                  std::format("the NPU does not give its output {}", index));
  for (auto [name, output] : llvm::zip(node.output(), outputs))
    scope_[name] = {output, nullptr, nullptr, false, output.shape()};
}

/// Has ONNX Runtime compute the node now if it can, and else say what it will give on the host.
void NodeSurvey::placeInRuntime(Step &step) {
  const onnx::NodeProto &node = *step.node;
  std::vector<std::string> names = usedOutputs(node);
  OnnxModel alone = modelOf(&node, names, scope_, model_);
  bool isKnown = alone.proto.graph().input().empty() && !node.op_type().starts_with("Random") &&
                 !is(node, {"Bernoulli", "Multinomial"});
  std::string &reason = step.placement.reason;
  OnnxSession session = reason.empty() ? std::move(alone).session()
                                       : concerning(reason + ", and the host is no help",
                                                    [&] { return std::move(alone).session(); });
  std::vector<OnnxSession::Inferred> outputs = session.inferOutputs();
  for (const OnnxSession::Inferred &output : outputs)
    checkSize("its result", output.shape.value_or(Dims()));
  if (isKnown && llvm::all_of(outputs, [](const auto &output) { return hasDType(output.type); })) {
    for (auto [name, tensor, output] : llvm::zip(names, session.run({}, names), outputs))
      scope_[name] = {{tensor, nullptr, output.type}};
    return;
  }

  step.placement.place = Place::Host;
  reason = reason.empty() ? "the NPU does not have this op" : reason;
  for (auto [name, output] : llvm::zip(names, outputs)) {
    // No inference follows a loop's shapes, but the file may know them. Each run checks that.
    if (!output.shape && is(node, {"Loop", "Scan"}))
      output.shape = fixedShape(describe(model_.proto.graph(), name));
    step.open |= !hasDType(output.type) || !output.shape || product(*output.shape) == 0;
  }
  for (auto [name, output] : llvm::zip(names, outputs)) {
    Known &known = scope_[name] = {
        {.type = output.type}, nullptr, nullptr, step.open, output.shape.value_or(Dims())};
    if (step.open)
      continue;
    // It stands in for the host's result while the NPU's nodes are tried.
    auto standIn = builder_.create<UnrealizedConversionCastOp>(
        function_.getLoc(), RankedTensorType::get(known.runTimeShape, builder_.getF32Type()),
        ValueRange());
    receive(known, standIn.getResult(0));
  }
}

/// A task for each step that runs, and the index of that step.
std::pair<std::vector<NodeTask>, std::vector<size_t>> NodeSurvey::tasks() const {
  std::vector<NodeTask> tasks;
  std::vector<size_t> indices;
  llvm::StringMap<size_t> producers;
  for (auto [index, step] : llvm::enumerate(steps_)) {
    if (step.placement.place == Place::Folded)
      continue;
    NodeTask task{{}, step.placement.place == Place::Host, step.heavy, step.open};
    for (const std::string &name : readsOf(*step.node))
      if (producers.contains(name))
        task.sources.push_back(producers.at(name));
    for (const std::string &name : step.node->output())
      producers[name] = tasks.size();
    tasks.push_back(task);
    indices.push_back(index);
  }
  return {tasks, indices};
}

void NodeSurvey::moveStrandedNodes() {
  auto [all, indices] = tasks();
  for (size_t task : strandedTasks(all)) {
    Step &step = steps_[indices[task]];
    try {
      modelOf(step.node, usedOutputs(*step.node), scope_, model_).session();
    } catch (const Error &) {
      // ONNX Runtime lacks it for these types, so it stays.
      continue;
    }
    step.placement.place = Place::Host;
    step.placement.reason = kFollowsNeighbours;
  }
}

std::vector<std::vector<const NodeSurvey::Step *>> NodeSurvey::turns() const {
  auto [all, indices] = tasks();
  std::vector<std::vector<const Step *>> result;
  for (const std::vector<size_t> &turn : takeTurns(all))
    llvm::transform(turn, std::back_inserter(result.emplace_back()),
                    [&](size_t task) { return &steps_[indices[task]]; });
  return result;
}

} // namespace dx
