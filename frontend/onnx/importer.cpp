#include "frontend/onnx/importer.h"

#include "dialects/diagnostics.h"
#include "frontend/onnx/survey.h"
#include "runtime/onnx_types.h"
#include "runtime/ports.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace dx {
namespace {

using Turn = std::vector<const NodeSurvey::Step *>;

func::FuncOp addFunction(ModuleOp module) {
  module.getContext()->loadDialect<npu::NpuDialect>();
  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto function =
      builder.create<func::FuncOp>(module.getLoc(), "main", builder.getFunctionType({}, {}));
  function.addEntryBlock();
  return function;
}

void refuseUnsupported(ArrayRef<NodeSurvey::Step> steps) {
  llvm::MapVector<std::string, std::vector<std::string>, llvm::StringMap<unsigned>> nodesByReason;
  for (const NodeSurvey::Step &step : steps)
    if (const NodePlacement &node = step.placement; node.place == Place::Unsupported)
      nodesByReason[node.reason].push_back(std::format("node '{}' ({})", node.name, node.type));
  std::vector<std::string> problems;
  for (const auto &[reason, nodes] : nodesByReason) {
    constexpr size_t shown = 8;
    std::string more =
        nodes.size() > shown
            ? std::format(" and {} more, which 'dx_com inspect' lists", nodes.size() - shown)
            : "";
    problems.push_back(
        std::format("{}{}: {}", llvm::join(ArrayRef(nodes).take_front(shown), ", "), more, reason));
  }
  if (!problems.empty())
    throw Error(llvm::join(problems, "\n"));
}

proto::Port hostPort(const std::string &name, int type) {
  proto::Port port;
  port.set_name(name);
  port.set_type(static_cast<proto::ElementType>(dtypeOfOnnx(type)));
  return port;
}

/// Finishes the function that a survey began.
class Importer {
public:
  Importer(const OnnxModel &model, NodeSurvey &survey, func::FuncOp function)
      : model_(model), survey_(survey), function_(function), turns_(survey.turns()),
        builder_(OpBuilder::atBlockEnd(&function.front())) {
    for (auto [index, turn] : llvm::enumerate(turns_))
      for (const NodeSurvey::Step *step : turn)
        for (const std::string &name : readsOf(*step->node))
          if (index % 2 == 0)
            readByNpu_.insert(name);
          else
            lastReadByHost_[name] = index;
    for (const onnx::ValueInfoProto &output : model.proto.graph().output())
      lastReadByHost_[output.name()] = turns_.size();
  }

  void run() {
    // With host nodes, the survey's ops are not in the order of the turns, and some have moved.
    bool rebuilds = !turns_[1].empty();
    while (rebuilds && !function_.front().empty())
      function_.front().back().erase();
    keepInputsOnHost();
    for (size_t index = 0; rebuilds && index < turns_.size(); ++index)
      if (index % 2 != 0)
        addHostOp(index);
      else
        for (const NodeSurvey::Step *step : turns_[index])
          survey_.convert(*step->node);
    addOutputs();
  }

private:
  Type hostType(const Known &known) {
    return RankedTensorType::get(known.open ? Dims{ShapedType::kDynamic} : known.runTimeShape,
                                 builder_.getF32Type(), builder_.getStringAttr(npu::kHost));
  }

  void keepInputsOnHost() {
    for (auto [input, port] : llvm::zip(function_.getArguments(), npu::inputPorts(function_)))
      if (!readByNpu_.contains(port.name()) && input.use_empty()) {
        npu::removeAnnotations(input);
        input.setType(hostType(survey_.lookUp(port.name())));
      }
  }

  /// The form in which the host reads a tensor: its own, if it has one.
  static Value forHost(const Known &known) { return known.onHost ? known.onHost : known.value; }

  bool isReadAfter(const std::string &name, size_t turn) const {
    return lastReadByHost_.lookup(name) > turn;
  }

  /// The turn's model, its nodes and its inputs. `outputs` get their types.
  proto::HostGraph describe(const Turn &turn, ArrayRef<std::string> outputs) {
    proto::HostGraph graph;
    for (const NodeSurvey::Step *step : turn) {
      proto::HostGraph::Node &node = *graph.add_nodes();
      node.set_name(step->placement.name);
      node.set_op(step->placement.type);
      node.set_reason(step->placement.reason);
      graph.set_macs(graph.macs() + macsOf(*step->node, survey_.scope()));
    }
    OnnxModel model = modelOf(llvm::map_to_vector(turn, std::mem_fn(&NodeSurvey::Step::node)),
                              outputs, survey_.scope(), model_);
    for (const onnx::ValueInfoProto &input : model.proto.graph().input())
      *graph.add_inputs() = hostPort(input.name(), survey_.lookUp(input.name()).type);
    graph.set_model(std::move(model).serialize());
    OnnxSession session =
        concerning(std::format("the host graph from node '{}' on", graph.nodes(0).name()),
                   [&] { return OnnxSession(graph.model(), model_.folder); });
    for (auto [name, output] : llvm::zip(outputs, session.inferOutputs()))
      portAttributes(builder_, name, survey_.lookUp(name).type = output.type);
    return graph;
  }

  void addHostOp(size_t index) {
    std::vector<std::string> outputs;
    SmallVector<Location> locations;
    for (const NodeSurvey::Step *step : turns_[index]) {
      locations.push_back(
          nodeLocation(builder_.getContext(), step->placement.name, step->placement.type));
      llvm::copy_if(step->node->output(), std::back_inserter(outputs),
                    [&](const std::string &name) {
                      return readByNpu_.contains(name) || isReadAfter(name, index);
                    });
    }
    if (outputs.empty())
      return;
    proto::HostGraph graph = describe(turns_[index], outputs);
    // The host has the model's inputs as they were given, so they are no operands.
    SmallVector<Value> operands;
    Ports given = npu::inputPorts(function_);
    for (proto::Port &port : *graph.mutable_inputs())
      if (llvm::any_of(given,
                       [&](const proto::Port &input) { return input.name() == port.name(); }))
        port.set_on_host(true);
      else
        operands.push_back(forHost(survey_.lookUp(port.name())));

    // A tensor that both sides read is given twice, so that the host's own is not rounded.
    SmallVector<Type> types;
    for (const std::string &name : outputs) {
      const Known &known = survey_.lookUp(name);
      if (readByNpu_.contains(name))
        types.push_back(RankedTensorType::get(known.runTimeShape, builder_.getF32Type()));
      if (isReadAfter(name, index))
        types.push_back(hostType(known));
      while (std::cmp_less(graph.outputs_size(), types.size()))
        *graph.add_outputs() = hostPort(name, known.type);
    }
    auto op = builder_.create<npu::HostOp>(builder_.getFusedLoc(locations), types, operands,
                                           graph.SerializeAsString(),
                                           builder_.getArrayAttr(SmallVector<Attribute>(
                                               types.size(), builder_.getDictionaryAttr({}))));
    for (auto [port, result] : llvm::zip(graph.outputs(), op.getOutputs()))
      if (npu::isOnHost(result.getType()))
        survey_.lookUp(port.name()).onHost = result;
      else
        NodeSurvey::receive(survey_.lookUp(port.name()), result);
  }

  Value constantOutput(const std::string &name, const Known &known) {
    Tensor values = known.constant.cast(DType::F32);
    float limit = isReal(known.type) ? std::numeric_limits<float>::infinity() : 0x1p24F;
    bool exact = llvm::all_of(values.values<float>(), [&](float x) { return std::abs(x) < limit; });
    if (values.size() == 0 || !exact)
      throw Error(std::format("output '{}' is a constant that the NPU cannot hold", name),
                  "it is empty or not finite, or has integers of more than 24 bits",
                  "export the model without it");
    return npu::GraphBuilder(builder_, nodeLocation(builder_.getContext(), name, "output"))
        .constant(values);
  }

  void addOutputs() {
    SmallVector<Value> results;
    SmallVector<DictionaryAttr> attributes;
    for (const onnx::ValueInfoProto &output : model_.proto.graph().output()) {
      const Known &known = survey_.lookUp(output.name());
      attributes.push_back(portAttributes(builder_, output.name(), known.type));
      results.push_back(known.constant ? constantOutput(output.name(), known) : forHost(known));
    }
    builder_.create<func::ReturnOp>(builder_.getUnknownLoc(), results);
    npu::updateSignature(function_);
    function_.setAllResultAttrs(attributes);
  }

  const OnnxModel &model_;
  NodeSurvey &survey_;
  func::FuncOp function_;
  std::vector<Turn> turns_;
  OpBuilder builder_;
  llvm::StringSet<> readByNpu_;
  /// By tensor, the last turn in which the host reads it. Outputs are read after the last.
  llvm::StringMap<size_t> lastReadByHost_;
};

} // namespace

OwningOpRef<ModuleOp> importOnnx(OnnxModel model, const ImportOptions &options,
                                 MLIRContext &context) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  func::FuncOp function = addFunction(*module);
  NodeSurvey survey(model, options, function);
  refuseUnsupported(survey.steps());
  Importer(model, survey, function).run();
  return module;
}

std::string_view nameOf(Place place) {
  return std::array{"npu", "host", "folded", "unsupported", "unchecked"}.at(
      static_cast<size_t>(place));
}

std::vector<NodePlacement> placeNodes(OnnxModel model, const ImportOptions &options,
                                      MLIRContext &context) {
  OwningOpRef<ModuleOp> module = ModuleOp::create(UnknownLoc::get(&context));
  std::vector<NodePlacement> placements;
  NodeSurvey survey(model, options, addFunction(*module));
  llvm::transform(survey.steps(), std::back_inserter(placements),
                  std::mem_fn(&NodeSurvey::Step::placement));
  return placements;
}

} // namespace dx
