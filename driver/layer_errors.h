// Where in a model the error of quantization arises.
#pragma once

#include "driver/pipeline.h"
#include "driver/validate.h"
#include "interpreter/interpreter.h"

namespace dx {

/// Runs an integer function beside the float one that it came from, and compares the tensors that
/// have the same name in both. Threads may share it.
class LayerComparison {
public:
  /// `model` is cut to the program's inputs. `integer` must outlive this.
  LayerComparison(const OnnxModel &model, const proto::Program &program,
                  mlir::func::FuncOp integer);

  /// One for each layer, in the order of computing.
  std::vector<LayerError> measure(llvm::ArrayRef<Tensor> inputs) const;

private:
  struct Layer {
    LayerError blank;
    npu::Encoding encoding;
    /// As Masks::sideOf gives it.
    int maskSide;
  };

  void pairValues(mlir::func::FuncOp integer);

  std::unique_ptr<Pipeline> pipeline_;
  Interpreter real_;
  Interpreter integer_;
  std::vector<Layer> layers_;
  /// For the paired values of both functions.
  llvm::DenseMap<mlir::Value, size_t> indices_;
};

} // namespace dx
