#pragma once

#include "dialects/npu/builder.h"
#include "frontend/qdq/counterparts.h"
#include "frontend/qdq/views.h"

namespace dx::qdq {

/// What the ops of a float function are written with, and the values that are written so far.
class Exporter {
public:
  Exporter(mlir::func::FuncOp integer, QdqProfile profile, int opset)
      : writer(opset), rounding(writer, profile), mover(writer, rounding), counterparts(integer) {}

  /// Has the next nodes named after a value.
  void nameAfter(mlir::Value value);
  /// Rounds a value as the program stores it, and keeps it for its users.
  void store(mlir::Value value, const View &view);
  /// Keeps a value that needs no rounding.
  void keep(mlir::Value value, const View &view) { views_[value] = view; }

  /// A value as it was kept, or a constant in float.
  View viewOf(mlir::Value value) const;
  /// A value as its user in the program reads it.
  View read(mlir::OpOperand &operand);
  std::string read(mlir::OpOperand &operand, DimsRef axes) {
    return mover.arranged(read(operand), axes);
  }

  /// An op on each element of a view and its channel's number, of which there may be one for all.
  View byChannel(const char *op, const View &view, llvm::ArrayRef<float> numbers);

  Writer writer;
  Rounding rounding;
  Mover mover;
  Counterparts counterparts;

private:
  View rounded(const View &view, const npu::Encoding &encoding, bool isFixed);

  llvm::DenseMap<mlir::Value, View> views_;
};

/// The result of an op that gives stored values, before it is rounded.
View writeOp(mlir::Operation *op, Exporter &exporter);
/// The result of an op that gives accumulators. What it can do of `stage`'s work is taken out of
/// that.
View writeSums(mlir::Operation *op, npu::Stage &stage, Exporter &exporter);
/// The result of a pool or a reduction. `stage` is as above, if it gives accumulators.
View writeFold(npu::PoolOp op, npu::Stage &stage, Exporter &exporter);
View writeFold(npu::ReduceOp op, npu::Stage &stage, Exporter &exporter);
/// The result of a product that ends a softmax, if the profile leaves all of that in float.
std::optional<View> writeSoftmax(npu::BinaryOp op, Exporter &exporter);

/// ONNX's attributes for the window of a convolution or a pool.
std::vector<onnx::AttributeProto> windowAttributes(const Window &window, DimsRef pads);

} // namespace dx::qdq
