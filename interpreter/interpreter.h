#pragma once

#include "dialects/npu/types.h"
#include "runtime/host_graph.h"
#include "runtime/ports.h"

#include <map>

namespace dx {

/// Teaches the ops of `npu` to evaluate themselves.
void registerEvaluation(mlir::DialectRegistry &registry);

/// Evaluates an `npu` function, float or integer, one whole op at a time. Threads may share it.
class Interpreter {
public:
  /// Memory that one thread uses again from op to op and from run to run.
  class Workspace {
  public:
    Tensor take(DType type, DimsRef shape);
    void give(Tensor tensor);

  private:
    std::multimap<size_t, Tensor> spare_;
  };

  /// Sees each argument and each computed value, until the call returns.
  using Observer = llvm::function_ref<void(mlir::Value, const Tensor &)>;

  /// The function must outlive the interpreter, unchanged.
  explicit Interpreter(mlir::func::FuncOp function);

  const Ports &inputs() const { return inputs_; }
  const Ports &outputs() const { return outputs_; }

  /// The model's outputs for its inputs, both as the ONNX model has them.
  std::vector<Tensor> run(llvm::ArrayRef<Tensor> inputs, Workspace &workspace,
                          Observer observer = nullptr) const;

private:
  struct Host {
    proto::HostGraph ports;
    HostGraph graph;
  };

  struct Step {
    mlir::Operation *op;
    /// It has one of these two.
    Evaluation evaluate;
    std::shared_ptr<const Host> host;
    /// Indices of values: what it reads, and what nothing reads after it.
    llvm::SmallVector<size_t, 2> operands;
    llvm::SmallVector<size_t, 2> lastUses;
  };

  size_t indexOf(mlir::Value value);
  void addStep(mlir::Operation *op);

  mlir::Block *body_;
  Ports inputs_;
  Ports outputs_;
  llvm::DenseMap<mlir::Value, size_t> indices_;
  /// For each value, its tensor if it is a constant.
  std::vector<Tensor> constants_;
  std::vector<Step> steps_;
};

} // namespace dx
