#include "frontend/onnx/host.h"

#include "frontend/onnx/graph.h"
#include "runtime/onnx_types.h"

#include "llvm/ADT/StringSet.h"

namespace dx {

static void setData(onnx::TensorProto &proto, int type, const Tensor &tensor) {
  Dims shape = tensor.shape();
  proto.set_data_type(type);
  proto.mutable_dims()->Assign(shape.begin(), shape.end());
  proto.set_raw_data(toOnnxBytes(type, tensor));
  proto.clear_data_location();
  proto.clear_external_data();
}

static void embedExternalData(onnx::GraphProto &graph, const OnnxModel &whole) {
  auto embed = [&](onnx::TensorProto &tensor) {
    if (tensor.data_location() == onnx::TensorProto::EXTERNAL)
      setData(tensor, tensor.data_type(), whole.tensorOf(tensor));
  };
  llvm::for_each(*graph.mutable_initializer(), embed);
  for (onnx::NodeProto &node : *graph.mutable_node())
    for (onnx::AttributeProto &attribute : *node.mutable_attribute()) {
      if (attribute.has_t())
        embed(*attribute.mutable_t());
      if (attribute.has_g())
        embedExternalData(*attribute.mutable_g(), whole);
    }
}

static void addOutsideValue(onnx::GraphProto &graph, const std::string &name, const Known &known) {
  if (known.isConstant()) {
    onnx::TensorProto &tensor = *graph.add_initializer();
    if (known.exotic)
      tensor = *known.exotic;
    else
      setData(tensor, known.type, known.constant);
    return tensor.set_name(name);
  }
  onnx::ValueInfoProto &input = *graph.add_input();
  input.set_name(name);
  onnx::TypeProto::Tensor &type = *input.mutable_type()->mutable_tensor_type();
  type.set_elem_type(known.type);
  onnx::TensorShapeProto &shape = *type.mutable_shape();
  for (int64_t size : known.runTimeShape)
    shape.add_dim()->set_dim_value(size);
}

OnnxModel modelOf(llvm::ArrayRef<const onnx::NodeProto *> nodes,
                  llvm::ArrayRef<std::string> outputs, const Scope &scope, const OnnxModel &whole) {
  OnnxModel model;
  model.proto.set_ir_version(onnx::IR_VERSION);
  *model.proto.mutable_opset_import() = whole.proto.opset_import();
  onnx::GraphProto &graph = *model.proto.mutable_graph();
  graph.set_name("host");
  llvm::StringSet<> given;
  for (const onnx::NodeProto *node : nodes) {
    for (const std::string &name : readsOf(*node))
      if (given.insert(name).second)
        addOutsideValue(graph, name, scope.at(name));
    given.insert(node->output().begin(), node->output().end());
    // ONNX Runtime refuses two nodes of one name, which inlined branches may have.
    graph.add_node()->CopyFrom(*node);
    graph.mutable_node()->rbegin()->set_name(
        std::format("{} #{}", nameOf(*node), graph.node_size()));
  }
  for (const std::string &name : outputs)
    graph.add_output()->set_name(name);
  embedExternalData(graph, whole);
  return model;
}

int64_t macsOf(const onnx::NodeProto &node, const Scope &scope) {
  auto shapeOf = [&](const std::string &name) {
    const Known &known = scope.at(name);
    return known.constant ? known.constant.shape() : known.runTimeShape;
  };
  llvm::StringRef op = node.op_type();
  int second = op.starts_with("QLinear") ? 3 : 1;
  bool multiplies = op.contains("Conv") || op.contains("MatMul") || op == "Gemm";
  if (!multiplies || node.input_size() <= second || !scope.contains(node.output(0)))
    return 0;
  Dims lhs = shapeOf(node.input(0));
  Dims rhs = shapeOf(node.input(second));
  Dims result = shapeOf(node.output(0));
  if (lhs.empty() || rhs.empty() || result.empty())
    return 0;
  if (op.contains("Conv"))
    return product(op == "ConvTranspose" ? lhs : result) * product(DimsRef(rhs).drop_front());
  return op == "Gemm" ? product(lhs) * result.back() : product(result) * lhs.back();
}

} // namespace dx
