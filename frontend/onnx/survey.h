#pragma once

#include "frontend/onnx/host.h"
#include "frontend/onnx/importer.h"
#include "frontend/onnx/partition.h"

#include "llvm/ADT/StringSet.h"

#include <deque>

namespace dx {

/// Finds where each node runs, by trying: to fold it, then to convert it, then to have ONNX Runtime
/// load it. It goes on past the nodes that fail, so that none comes as a surprise later.
class NodeSurvey {
public:
  struct Step {
    const onnx::NodeProto *node;
    NodePlacement placement;
    bool heavy = false;
    bool open = false;
  };

  /// The function has no arguments yet. It gets the model's inputs, and what the NPU's nodes give.
  NodeSurvey(OnnxModel &model, const ImportOptions &options, mlir::func::FuncOp function);

  llvm::ArrayRef<Step> steps() const { return steps_; }
  /// The steps that run, in turns of the NPU and the host.
  std::vector<std::vector<const Step *>> turns() const;

  /// Throws if nothing gives the tensor.
  Known &lookUp(const std::string &name);
  Scope &scope() { return scope_; }

  /// Appends the node's ops to the function.
  void convert(const onnx::NodeProto &node);
  /// Makes `value` the NPU's form of a tensor that comes from the host.
  static void receive(Known &known, mlir::Value value);

private:
  void addConstant(const std::string &name, onnx::TensorProto &tensor);
  void addInputs(const InputShapes &shapes);
  void visit(const onnx::GraphProto &graph);
  void visit(const onnx::NodeProto &node);
  void inlineBranch(const onnx::NodeProto &node);
  bool hasKernel(const onnx::NodeProto &node);
  void place(Step &step);
  bool foldDirectly(const onnx::NodeProto &node);
  void placeInRuntime(Step &step);
  std::vector<std::string> usedOutputs(const onnx::NodeProto &node) const;
  std::pair<std::vector<NodeTask>, std::vector<size_t>> tasks() const;
  void moveStrandedNodes();

  OnnxModel &model_;
  KernelSignatures kernels_;
  mlir::func::FuncOp function_;
  mlir::OpBuilder builder_;
  Scope scope_;
  /// What some node or output reads, and what the nodes that failed would have given.
  llvm::StringSet<> used_;
  llvm::StringSet<> unknown_;
  std::vector<Step> steps_;
  /// The branches that were inlined, which steps point into.
  std::deque<onnx::GraphProto> branches_;
};

/// An attribute dictionary for a port.
mlir::DictionaryAttr portAttributes(mlir::Builder &builder, const std::string &name, int type);

} // namespace dx
