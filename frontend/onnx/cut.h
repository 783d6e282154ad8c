// Takes a part out of an ONNX model.
#pragma once

#include "frontend/onnx/graph.h"
#include "frontend/onnx/model.h"

namespace dx {

/// Of a list of protobuf messages, such as a graph's outputs.
template <class Range>
std::vector<std::string> namesOf(const Range &entries) {
  std::vector<std::string> names;
  for (const auto &entry : entries)
    names.push_back(entry.name());
  return names;
}

/// Without the weights, which old models list as inputs too.
std::vector<std::string> inputNames(const onnx::GraphProto &graph);

/// Throws an Error that helps with a misspelt name, and with the name of a tensor.
const onnx::NodeProto &findNode(const OnnxModel &model, const std::string &name);

struct NamedShape {
  std::string name;
  Dims shape;
};

/// The model's inputs with the `given` shapes, or else their own. Throws if one stays open.
std::vector<NamedShape> fixedInputs(const OnnxModel &model, const InputShapes &given);

/// Keeps what computes `outputs` from `inputs`, which may be any tensors. An old input stays, after
/// the new ones, only if it is still needed. Changes nothing if the tensors are the model's own.
void cutAtTensors(OnnxModel &model, llvm::ArrayRef<NamedShape> inputs,
                  llvm::ArrayRef<std::string> outputs);

struct NodeCut {
  /// Those of the old inputs that are gone are left out, and the new inputs are added.
  InputShapes shapes;
  /// What was cut off before the input nodes: its outputs are the new inputs.
  std::optional<OnnxModel> front;
  /// The old inputs that are still needed, although there are new ones.
  std::vector<std::string> bypassing;
};

/// Keeps the part from `inputNodes` to `outputNodes`, both included. With no input nodes it starts
/// at the model's inputs. With no output nodes it ends at the outputs that the input nodes lead to.
/// `shapes` may name old inputs and new ones.
NodeCut cutAtNodes(OnnxModel &model, llvm::ArrayRef<std::string> inputNodes,
                   llvm::ArrayRef<std::string> outputNodes, const InputShapes &shapes);

} // namespace dx
