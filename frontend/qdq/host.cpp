#include "frontend/qdq/host.h"

#include "frontend/onnx/graph.h"
#include "frontend/onnx/model.h"
#include "frontend/qdq/opsets.h"

using namespace mlir;
using namespace dx::npu;

namespace dx::qdq {

static OnnxModel modelIn(const proto::HostGraph &graph) {
  OnnxModel model;
  // The importer wrote it, and ONNX Runtime has loaded it.
  std::ignore = model.proto.ParseFromString(graph.model());
  return model;
}

int opsetOf(HostOp op) { return modelIn(hostGraphOf(op)).opset(); }

static void importDomains(const onnx::ModelProto &host, onnx::ModelProto &model) {
  for (const onnx::OperatorSetIdProto &entry : host.opset_import())
    if (!isStandardDomain(entry.domain()) &&
        llvm::none_of(model.opset_import(),
                      [&](const auto &own) { return own.domain() == entry.domain(); }))
      *model.add_opset_import() = entry;
}

static void connectInputs(HostOp op, const onnx::GraphProto &graph, Exporter &exporter) {
  Writer &writer = exporter.writer;
  // As the importer wrote them, the ports mark only the model's own inputs as on the host.
  proto::HostGraph ports;
  std::ignore = ports.ParseFromString(std::string_view(op.getGraph()));
  auto operand = op.getInputs().begin();
  for (auto [port, input] : llvm::zip(ports.inputs(), graph.input())) {
    writer.setStem(port.name());
    std::string source = port.name();
    if (!port.on_host()) {
      Value value = *operand++;
      View view = exporter.viewOf(value);
      source = isOnHost(value.getType())
                   ? view.name
                   : exporter.mover.arranged(view, identityOrder(view.shape().size()));
    }
    writer.reserve(input.name());
    writer.define(input.name(), writer.cast(source, input.type().tensor_type().elem_type()));
  }
}

void inlineHostGraph(HostOp op, int index, Exporter &exporter) {
  Writer &writer = exporter.writer;
  proto::HostGraph ports = hostGraphOf(op);
  onnx::ModelProto host = inOpset(modelIn(ports), writer.opset());
  importDomains(host, writer.model());
  onnx::GraphProto &graph = *host.mutable_graph();
  std::string suffix = std::format("/host{}", index);
  renameLocals(graph, suffix);

  connectInputs(op, graph, exporter);
  onnx::GraphProto &whole = *writer.model().mutable_graph();
  whole.mutable_initializer()->MergeFrom(graph.initializer());
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    node.set_name(nameOf(node) + suffix);
    *whole.add_node() = node;
  }
  for (auto [port, result] : llvm::zip(ports.outputs(), op.getOutputs())) {
    writer.setStem(port.name());
    std::string name = port.name() + suffix;
    if (isOnHost(result.getType()))
      exporter.keep(result, {name});
    else
      exporter.store(result, View::of(writer.cast(name, onnx::TensorProto::FLOAT), shapeOf(result),
                                      identityOrder(shapeOf(result).size())));
  }
}

} // namespace dx::qdq
