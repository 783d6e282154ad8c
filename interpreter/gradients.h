#pragma once

#include "interpreter/interpreter.h"

namespace dx {

/// Teaches the float ops of `npu` to pass gradients back.
void registerDifferentiation(mlir::DialectRegistry &registry);

/// Runs a float function forwards and then backwards. Threads may share it.
class Gradients {
public:
  using Visitor =
      llvm::function_ref<void(mlir::Value, const Tensor &values, const Tensor &gradient)>;

  /// The function must outlive it, unchanged.
  explicit Gradients(mlir::func::FuncOp function);

  /// Visits each value that is not a constant, last first, with the gradient that its users gave
  /// it. The visitor may add to that. Host ops and decisions pass none back. The values of
  /// accumulators may be left out.
  void run(llvm::ArrayRef<Tensor> inputs, Visitor visit) const;

private:
  llvm::DenseMap<mlir::Value, Tensor> forwards(llvm::ArrayRef<Tensor> inputs) const;

  Interpreter interpreter_;
  /// Zeros that stand for the values that are not kept.
  llvm::DenseMap<mlir::Value, Tensor> blanks_;
  /// Each with what passes its gradient back, if anything does.
  std::vector<std::pair<mlir::Value, Backward>> steps_;
};

} // namespace dx
