#include "frontend/qdq/guards.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSet.h"

namespace dx::qdq {
namespace {

bool isPerAxis(const onnx::NodeProto &node) {
  return llvm::any_of(node.attribute(), [](const auto &entry) { return entry.name() == "axis"; });
}

class Guard {
public:
  explicit Guard(onnx::GraphProto &graph) : graph_(graph) {}

  void run() {
    google::protobuf::RepeatedPtrField<onnx::NodeProto> nodes;
    nodes.Swap(graph_.mutable_node());
    for (onnx::NodeProto &node : nodes) {
      for (int index = 0; index < node.input_size(); ++index)
        if (needsGuard(node, index))
          node.set_input(index, guarded(node.input(index)));
      note(node);
      *graph_.add_node() = std::move(node);
    }
  }

private:
  bool needsGuard(const onnx::NodeProto &node, int index) const {
    const std::string &op = node.op_type();
    const std::string &input = node.input(index);
    if (op == "QuantizeLinear")
      return isPerAxis(node) && fusable_.contains(input);
    // Weights may have a scale for each filter, and there is no integer Div.
    bool isWeights = index > 0 && (op == "Conv" || op == "Gemm");
    return perAxis_.contains(input) && !isWeights && op != "Div";
  }

  void note(const onnx::NodeProto &node) {
    if (node.op_type() == "DequantizeLinear") {
      (isPerAxis(node) ? perAxis_ : fusable_).insert(node.output(0));
    } else if (llvm::any_of(node.input(), [&](auto &name) { return fusable_.contains(name); })) {
      fusable_.insert_range(node.output());
    }
  }

  std::string guarded(const std::string &tensor) {
    std::string name = tensor + "/unfused";
    if (guarded_.insert(tensor).second) {
      onnx::NodeProto &node = *graph_.add_node();
      node.set_op_type("Sum");
      node.set_name(name);
      node.add_input(tensor);
      node.add_output(name);
    }
    return name;
  }

  onnx::GraphProto &graph_;
  llvm::StringSet<> perAxis_;
  /// The results of per-tensor DequantizeLinear, and all that is computed from them in float.
  llvm::StringSet<> fusable_;
  llvm::StringSet<> guarded_;
};

} // namespace

void guardAgainstFusion(onnx::GraphProto &graph) { Guard(graph).run(); }

} // namespace dx::qdq
