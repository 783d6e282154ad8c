// Walks the float function. Each op is written in float, and each value that the program stores is
// rounded to its encoding in the integer function, from which the weights come too.
#include "frontend/qdq/export.h"

#include "dialects/diagnostics.h"
#include "frontend/onnx/graph.h"
#include "frontend/qdq/guards.h"
#include "frontend/qdq/host.h"
#include "runtime/onnx_types.h"
#include "runtime/ports.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace qdq {
namespace {

constexpr int kPlainOpset = 13;
/// The first in which QuantizeLinear has 16 bits.
constexpr int kWideOpset = 21;

int opsetFor(func::FuncOp integer, QdqProfile profile) {
  if (profile != QdqProfile::Exact)
    return kPlainOpset;
  auto isWide = [](Value value) { return isQuantized(value) && npu::dtypeOf(value) == DType::I16; };
  int opset = llvm::any_of(valuesOf(integer), isWide) ? kWideOpset : kPlainOpset;
  for (HostOp op : integer.getOps<HostOp>())
    opset = std::max(opset, opsetOf(op));
  return opset;
}

onnx::ValueInfoProto declare(const proto::Port &port, const onnx::GraphProto &original) {
  onnx::ValueInfoProto info = describe(original, port.name());
  onnx::TypeProto::Tensor &type = *info.mutable_type()->mutable_tensor_type();
  if (type.elem_type() == onnx::TensorProto::UNDEFINED)
    type.set_elem_type(onnxTypeOf(typeOf(port)));
  if (!llvm::is_contained(port.shape(), -1)) {
    type.mutable_shape()->clear_dim();
    for (int64_t size : port.shape())
      type.mutable_shape()->add_dim()->set_dim_value(size);
  }
  return info;
}

int elementTypeOf(const onnx::ValueInfoProto &info) {
  return info.type().tensor_type().elem_type();
}

/// The axes of the model's own tensor.
Dims axesOf(const proto::Port &port) {
  return port.channels_last() ? inverseOrder(channelsLastOrder(port.shape_size()))
                              : identityOrder(port.shape_size());
}

void writeInput(Value input, const proto::Port &port, int type, Exporter &exporter) {
  if (port.on_host())
    return exporter.keep(input, {port.name()});
  exporter.writer.setStem(port.name());
  View view = View::of(type == onnx::TensorProto::FLOAT
                           ? port.name()
                           : exporter.writer.cast(port.name(), onnx::TensorProto::FLOAT),
                       shapeOf(input), axesOf(port));
  if (!port.offset().empty())
    view = exporter.byChannel("Sub", view,
                              std::vector<float>(port.offset().begin(), port.offset().end()));
  exporter.store(input, view);
}

void writeOutput(OpOperand &output, const proto::Port &port, int type, Exporter &exporter) {
  exporter.writer.setStem(port.name());
  std::string tensor =
      port.on_host() ? exporter.viewOf(output.get()).name : exporter.read(output, axesOf(port));
  if (!port.on_host() && type != onnx::TensorProto::FLOAT)
    tensor = exporter.writer.cast(tensor, type);
  exporter.writer.define(port.name(), tensor);
}

void writeOps(func::FuncOp real, Exporter &exporter) {
  int hostGraphs = 0;
  for (Operation &op : real.front().without_terminator()) {
    Value result = op.getResult(0);
    // Constants are written where they are read, and accumulators with their stage.
    if (isa<ConstantOp>(op) || isAccumulator(result))
      continue;
    atNode(&op, [&] {
      if (auto host = dyn_cast<HostOp>(op))
        return inlineHostGraph(host, ++hostGraphs, exporter);
      exporter.nameAfter(result);
      View view = writeOp(&op, exporter);
      exporter.writer.nameAfterStem(view.name);
      exporter.store(result, view);
    });
  }
}

void writeGraph(func::FuncOp real, const onnx::GraphProto &original, Exporter &exporter) {
  onnx::GraphProto &graph = *exporter.writer.model().mutable_graph();
  Ports inputs = inputPorts(real);
  Ports outputs = outputPorts(real);
  for (const proto::Port &port : llvm::concat<proto::Port>(inputs, outputs))
    exporter.writer.reserve(port.name());
  llvm::StringSet<> given;
  for (auto [input, port] : llvm::zip(real.getArguments(), inputs)) {
    given.insert(port.name());
    writeInput(input, port, elementTypeOf(*graph.add_input() = declare(port, original)), exporter);
  }
  writeOps(real, exporter);
  for (auto [output, port] : llvm::zip(real.front().getTerminator()->getOpOperands(), outputs)) {
    int type = elementTypeOf(*graph.add_output() = declare(port, original));
    // A model may list an input among its outputs, or an output twice.
    if (given.insert(port.name()).second)
      writeOutput(output, port, type, exporter);
  }
}

} // namespace
} // namespace qdq

std::string exportQdq(func::FuncOp real, func::FuncOp integer, QdqProfile profile,
                      const onnx::GraphProto &original) {
  if (!real.getOps<FilterOp>().empty())
    throw Error("cannot export a QDQ model of a program with 'ppu'",
                "such a program gives filtered candidates, and not the model's outputs",
                "remove 'ppu' from the config, or leave out --export_qdq");
  qdq::Exporter exporter(integer, profile, qdq::opsetFor(integer, profile));
  qdq::writeGraph(real, original, exporter);
  onnx::ModelProto model = std::move(exporter.writer).finish();
  qdq::guardAgainstFusion(*model.mutable_graph());
  if (model.ByteSizeLong() > INT32_MAX)
    throw Error("cannot export a QDQ model of this size",
                std::format("it takes {} bytes, and an ONNX file holds 2 GB", model.ByteSizeLong()),
                "export it in parts, with --compile_input_nodes and --compile_output_nodes");
  return model.SerializeAsString();
}

} // namespace dx
