#include "frontend/onnx/importer.h"

#include "dialects/diagnostics.h"
#include "frontend/onnx/folding.h"
#include "runtime/onnx_types.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/JSON.h"

using namespace mlir;

namespace dx {
namespace {

constexpr int kOldestOpset = 7;

const Converters &converters() {
  static const Converters table = [] {
    Converters all;
    for (auto add : {addActivations, addArithmetic, addMovement, addProducts, addWindows})
      add(all);
    return all;
  }();
  return table;
}

const Converters::mapped_type &converterFor(const onnx::NodeProto &node) {
  if (node.op_type().ends_with("uantizeLinear") || node.op_type().starts_with("QLinear"))
    throw Error("the op is not supported", "the model is quantized already",
                "give the float model");
  auto found = converters().find(node.op_type());
  if (!isStandardDomain(node.domain()) || found == converters().end())
    throw Error("the op is not supported",
                isStandardDomain(node.domain())
                    ? "dx_com cannot lower it to the NPU"
                    : std::format("it is a custom op, of domain '{}'", node.domain()),
                "replace it with ops from docs/operators.md, or export the model without it");
  return found->second;
}

void checkOpset(const OnnxModel &model) {
  int newest = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
  if (model.opset() < kOldestOpset || model.opset() > newest)
    throw Error(std::format("the model has opset {}", model.opset()),
                std::format("opsets {} to {} are supported", kOldestOpset, newest),
                "export it with one of those");
}

std::string declaredShapeText(const onnx::TensorShapeProto &shape) {
  auto text = [](const auto &size) {
    return size.dim_value() > 0   ? std::to_string(size.dim_value())
           : size.has_dim_param() ? size.dim_param()
                                  : "?";
  };
  return llvm::join(llvm::map_range(shape.dim(), text), "x");
}

/// The shape as --input_shape takes it, with a batch of one and a word for each other open size.
std::string shapeTemplate(DimsRef declared) {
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

class Importer {
public:
  Importer(OnnxModel &model, MLIRContext &context)
      : model_(model), graph_(*model.proto.mutable_graph()), builder_(&context),
        module_(ModuleOp::create(builder_.getUnknownLoc())) {
    context.loadDialect<npu::NpuDialect>();
    builder_.setInsertionPointToEnd(module_->getBody());
    function_ =
        builder_.create<func::FuncOp>(module_->getLoc(), "main", builder_.getFunctionType({}, {}));
    builder_.setInsertionPointToEnd(function_.addEntryBlock());
  }

  /// Goes on past the nodes that it cannot convert, so that none of them comes as a surprise later.
  std::vector<NodePlacement> addNodes(const InputShapes &shapes) {
    checkOpset(model_);
    // Each tensor's bytes are released as it is converted, so that weights are not held twice.
    for (onnx::TensorProto &tensor : *graph_.mutable_initializer()) {
      values_[tensor.name()].constant = model_.tensorOf(tensor);
      delete tensor.release_raw_data();
    }
    addInputs(shapes);
    std::vector<NodePlacement> placements;
    for (const onnx::NodeProto *node : neededNodes()) {
      NodePlacement &placement =
          placements.emplace_back(nameOf(*node), node->op_type(), Place::Unsupported);
      try {
        placement.place = addNode(*node);
      } catch (const Error &error) {
        placement.reason = error.what();
      }
      if (placement.place >= Place::Unsupported)
        unknown_.insert_range(llvm::map_range(node->output(), [](StringRef name) { return name; }));
    }
    return placements;
  }

  OwningOpRef<ModuleOp> finish() {
    addOutputs();
    return std::move(module_);
  }

private:
  /// Programs and reports hold UTF-8, as ONNX files should.
  static std::string nameOf(const onnx::NodeProto &node) {
    const std::string &name = node.name().empty() ? node.output(0) : node.name();
    return llvm::json::isUTF8(name) ? name : llvm::json::fixUTF8(name);
  }

  void addInputs(const InputShapes &shapes) {
    std::vector<std::string> names;
    SmallVector<DictionaryAttr> attributes;
    for (const onnx::ValueInfoProto &input : graph_.input()) {
      // Old models list their weights as inputs too.
      if (values_.contains(input.name()))
        continue;
      names.push_back(input.name());
      attributes.push_back(nameAttribute(input.name()));
      if (dtypeOfOnnx(input.type().tensor_type().elem_type()) != DType::F32)
        throw Error(std::format("input '{}' is not of a float type", input.name()), "",
                    "export the model with float inputs");
      values_[input.name()].value = function_.front().addArgument(
          RankedTensorType::get(inputShape(input, shapes), builder_.getF32Type()),
          nodeLocation(builder_.getContext(), input.name(), "input"));
    }
    for (const auto &[name, shape] : shapes)
      if (!llvm::is_contained(names, name))
        throw Error(std::format("the model has no input '{}'", name),
                    "its inputs are: " + llvm::join(names, ", "),
                    "correct the config's 'inputs' or --input_shape");
    if (names.empty() || graph_.output().empty())
      throw Error("the model has no input or no output", "", "export it again");
    function_.setFunctionType(builder_.getFunctionType(function_.front().getArgumentTypes(), {}));
    function_.setAllArgAttrs(attributes);
  }

  DictionaryAttr nameAttribute(StringRef name) {
    if (!llvm::json::isUTF8(name))
      throw Error(std::format("the name '{}' is not UTF-8", llvm::json::fixUTF8(name)),
                  "ONNX requires that of all names", "rename that input or output");
    return builder_.getDictionaryAttr(
        builder_.getNamedAttr(npu::kName, builder_.getStringAttr(name)));
  }

  /// The nodes that the outputs depend on, each after those that it depends on.
  std::vector<const onnx::NodeProto *> neededNodes() {
    llvm::StringMap<int> producers;
    for (auto [index, node] : llvm::enumerate(graph_.node()))
      for (const std::string &name : node.output())
        if (!name.empty())
          producers[name] = static_cast<int>(index);
    // Depth first, because files should be in order already but not all are.
    std::vector<bool> seen(graph_.node_size());
    std::vector<const onnx::NodeProto *> nodes;
    std::vector<std::pair<int, int>> stack;
    auto visit = [&](const std::string &name) {
      if (auto found = producers.find(name); found != producers.end() && !seen[found->second]) {
        seen[found->second] = true;
        stack.emplace_back(found->second, 0);
      }
    };
    for (const onnx::ValueInfoProto &output : graph_.output())
      for (visit(output.name()); !stack.empty();) {
        const onnx::NodeProto &node = graph_.node(stack.back().first);
        if (stack.back().second < node.input_size()) {
          visit(node.input(stack.back().second++));
          continue;
        }
        nodes.push_back(&node);
        stack.pop_back();
      }
    return nodes;
  }

  const Imported &lookUp(const std::string &name) {
    auto found = values_.find(name);
    if (found == values_.end())
      throw Error(std::format("nothing gives the tensor '{}'", name),
                  "the model lacks it, or it is an optional output that is not supported",
                  "check the model with onnx.checker");
    return found->second;
  }

  const onnx::OpSchema *checkedSchema(const onnx::NodeProto &node) {
    if (!isStandardDomain(node.domain()))
      return nullptr;
    const onnx::OpSchema *schema = onnx::OpSchemaRegistry::Schema(node.op_type(), model_.opset());
    if (!schema)
      throw Error("the op is unknown",
                  std::format("opset {} of ONNX has no such op", model_.opset()),
                  "replace it with ops from docs/operators.md, or export the model again");
    try {
      schema->Verify(node);
    } catch (const std::exception &error) {
      throw Error("it is not valid ONNX", error.what(), "export the model again");
    }
    return schema;
  }

  Place addNode(const onnx::NodeProto &proto) {
    if (llvm::any_of(proto.input(),
                     [&](auto &name) { return !name.empty() && unknown_.contains(name); })) {
      if (proto.op_type() != "Shape")
        converterFor(proto);
      return Place::Unchecked;
    }
    const onnx::OpSchema *schema = checkedSchema(proto);
    std::vector<Imported> inputs;
    for (const std::string &name : proto.input())
      inputs.push_back(name.empty() ? Imported() : lookUp(name));
    if (auto constants = fold(model_, proto, inputs)) {
      for (auto [name, constant] : llvm::zip(proto.output(), *constants))
        values_[name] = {constant};
      return Place::Folded;
    }
    const auto &convert = converterFor(proto);
    Node node({builder_, nodeLocation(builder_.getContext(), nameOf(proto), proto.op_type())},
              proto, *schema, std::move(inputs));
    for (auto [name, value] : llvm::zip(proto.output(), convert(node)))
      values_[name].value = value;
    return Place::Npu;
  }

  void addOutputs() {
    SmallVector<Value> results;
    SmallVector<DictionaryAttr> attributes;
    for (const onnx::ValueInfoProto &output : graph_.output()) {
      const Imported &result = lookUp(output.name());
      npu::GraphBuilder builder(builder_,
                                nodeLocation(builder_.getContext(), output.name(), "output"));
      results.push_back(result.value ? result.value
                                     : builder.constant(result.constant.cast(DType::F32)));
      attributes.push_back(nameAttribute(output.name()));
    }
    builder_.create<func::ReturnOp>(builder_.getUnknownLoc(), results);
    npu::updateSignature(function_);
    function_.setAllResultAttrs(attributes);
  }

  const OnnxModel &model_;
  onnx::GraphProto &graph_;
  OpBuilder builder_;
  OwningOpRef<ModuleOp> module_;
  func::FuncOp function_;
  llvm::StringMap<Imported> values_;
  /// The outputs of the nodes that could not be converted.
  llvm::StringSet<> unknown_;
};

} // namespace

OwningOpRef<ModuleOp> importOnnx(OnnxModel model, const InputShapes &shapes, MLIRContext &context) {
  Importer importer(model, context);
  llvm::MapVector<std::string, std::vector<std::string>, llvm::StringMap<unsigned>> nodesByReason;
  for (const NodePlacement &node : importer.addNodes(shapes))
    if (node.place == Place::Unsupported)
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
  return importer.finish();
}

std::string_view nameOf(Place place) {
  return std::array{"npu", "folded", "unsupported", "unchecked"}.at(static_cast<size_t>(place));
}

std::vector<NodePlacement> placeNodes(OnnxModel model, const InputShapes &shapes,
                                      MLIRContext &context) {
  return Importer(model, context).addNodes(shapes);
}

} // namespace dx
