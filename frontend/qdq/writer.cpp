#include "frontend/qdq/writer.h"

#include "frontend/onnx/graph.h"
#include "runtime/onnx_types.h"

#include "llvm/ADT/DenseSet.h"

#include <format>

namespace dx::qdq {

static onnx::AttributeProto attribute(const char *name, onnx::AttributeProto::AttributeType type) {
  onnx::AttributeProto result;
  result.set_name(name);
  result.set_type(type);
  return result;
}

onnx::AttributeProto integer(const char *name, int64_t value) {
  onnx::AttributeProto result = attribute(name, onnx::AttributeProto::INT);
  result.set_i(value);
  return result;
}

onnx::AttributeProto integers(const char *name, DimsRef values) {
  onnx::AttributeProto result = attribute(name, onnx::AttributeProto::INTS);
  result.mutable_ints()->Assign(values.begin(), values.end());
  return result;
}

onnx::AttributeProto real(const char *name, float value) {
  onnx::AttributeProto result = attribute(name, onnx::AttributeProto::FLOAT);
  result.set_f(value);
  return result;
}

onnx::AttributeProto text(const char *name, const char *value) {
  onnx::AttributeProto result = attribute(name, onnx::AttributeProto::STRING);
  result.set_s(value);
  return result;
}

Writer::Writer(int opset) {
  // Old readers refuse a new version of the format, whatever the file holds.
  model_.set_ir_version(opset <= 13 ? 7 : 10);
  model_.set_producer_name("dx_com");
  model_.add_opset_import()->set_version(opset);
  model_.mutable_graph()->set_name("main");
}

std::string Writer::freshName(llvm::StringRef role) {
  std::string plain = std::format("{}/{}", stem_, role.str());
  std::string name = plain;
  for (int count = 2; !taken_.insert(name).second; ++count)
    name = std::format("{}_{}", plain, count);
  return name;
}

std::string Writer::constant(const Tensor &tensor, llvm::StringRef role) {
  onnx::TensorProto &proto = *model_.mutable_graph()->add_initializer();
  Dims shape = tensor.shape();
  proto.set_name(freshName(role));
  proto.set_data_type(onnxTypeOf(tensor.type()));
  proto.mutable_dims()->Assign(shape.begin(), shape.end());
  proto.set_raw_data(tensor.dense().bytes());
  return proto.name();
}

std::string Writer::list(DimsRef values) {
  onnx::TensorProto &proto = *model_.mutable_graph()->add_initializer();
  proto.set_name(freshName("list"));
  proto.set_data_type(onnx::TensorProto::INT64);
  proto.add_dims(std::ssize(values));
  proto.mutable_int64_data()->Assign(values.begin(), values.end());
  return proto.name();
}

std::string Writer::node(llvm::StringRef op, llvm::ArrayRef<std::string> inputs,
                         llvm::ArrayRef<onnx::AttributeProto> attributes) {
  onnx::NodeProto &node = *model_.mutable_graph()->add_node();
  node.set_op_type(op.str());
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.mutable_attribute()->Assign(attributes.begin(), attributes.end());
  node.add_output(freshName(op));
  renamable_.insert(node.output(0));
  return node.output(0);
}

std::string Writer::cast(const std::string &input, int type) {
  return node("Cast", {input}, {integer("to", type)});
}

void Writer::nameAfterStem(const std::string &tensor) {
  if (tensor.starts_with(stem_ + "/") && renamable_.contains(tensor) && taken_.insert(stem_).second)
    finalNames_[tensor] = stem_;
}

void Writer::define(const std::string &name, const std::string &tensor) {
  std::string own = renamable_.contains(tensor) ? tensor : node("Identity", {tensor});
  renamable_.erase(own);
  finalNames_[own] = name;
}

void Writer::applyNames() {
  for (onnx::NodeProto &node : *model_.mutable_graph()->mutable_node()) {
    for (std::string &name :
         llvm::concat<std::string>(*node.mutable_input(), *node.mutable_output()))
      if (auto found = finalNames_.find(name); found != finalNames_.end())
        name = found->second;
    if (node.name().empty())
      node.set_name(node.output(0));
  }
}

/// Keeps the entries that `isUsed`, in their order.
template <class Entry, class Predicate>
static void keep(google::protobuf::RepeatedPtrField<Entry> &entries, Predicate isUsed) {
  auto end = std::stable_partition(entries.pointer_begin(), entries.pointer_end(), isUsed);
  entries.erase(entries.begin() + (end - entries.pointer_begin()), entries.end());
}

void Writer::removeUnused() {
  onnx::GraphProto &graph = *model_.mutable_graph();
  llvm::DenseSet<const onnx::NodeProto *> needed;
  llvm::StringSet<> read;
  for (const onnx::NodeProto *node : neededNodes(graph)) {
    needed.insert(node);
    read.insert_range(readsOf(*node));
  }
  keep(*graph.mutable_node(), [&](auto *node) { return needed.contains(node); });
  keep(*graph.mutable_initializer(), [&](auto *tensor) { return read.contains(tensor->name()); });
}

onnx::ModelProto Writer::finish() && {
  applyNames();
  removeUnused();
  return std::move(model_);
}

} // namespace dx::qdq
