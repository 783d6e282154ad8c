#pragma once

#include "dialects/npu/builder.h"
#include "quant/encodings.h"

namespace dx {

/// What the integers of a value stand for: `real = (integer - zero) * scale`. Both lists have one
/// entry, or one for each channel.
struct Meaning {
  std::vector<double> scales;
  std::vector<double> zeros = {0};
  /// No integer has a larger magnitude.
  double bound = 0;
  /// The real values that are likely.
  Range range;

  double scale(int64_t channel) const { return scales[scales.size() == 1 ? 0 : channel]; }
  double zero(int64_t channel) const { return zeros[zeros.size() == 1 ? 0 : channel]; }
};

/// Turns a float function into integers in place, one op after another. It is what an op's
/// quantization rule works with.
class Quantizer {
public:
  explicit Quantizer(mlir::func::FuncOp function) : function_(function), builder_(function) {}

  void run();

  /// These make an operand stored integers, before its op: as it is, with one scale for all
  /// channels, or with this encoding. Constants are quantized, and other values rescaled if need
  /// be.
  npu::Encoding stored(mlir::OpOperand &operand, int constantBits = 16);
  npu::Encoding storedUniformly(mlir::OpOperand &operand, int constantBits = 16);
  /// Likewise uniformly, and with at most 16 bits.
  npu::Encoding storedNarrowly(mlir::OpOperand &operand, int constantBits = 16);
  void storeAs(mlir::OpOperand &operand, const npu::Encoding &encoding);

  /// Makes stored integers of the operands that the host reads from DRAM.
  void storeForHost(mlir::Operation *op);

  /// The encoding that is best for a result that is about to be computed.
  npu::Encoding chooseEncoding(mlir::Value result);
  void setEncoding(mlir::Value result, const npu::Encoding &encoding);
  /// Makes `result` accumulators. `meaning` needs no range.
  void setAccumulator(mlir::Value result, Meaning meaning, bool wide);
  Meaning meaningOf(mlir::Value value) const;

  /// The integer form of a stage. Its input and its addend are integers already.
  mlir::Value rescale(mlir::Value input, const npu::Stage &stage, const npu::Encoding &output);
  mlir::Value constant(const Tensor &tensor, mlir::Type type = nullptr);

private:
  mlir::func::FuncOp function_;
  mlir::OpBuilder builder_;
  /// Of the op whose turn it is.
  mlir::LocationAttr location_;
  llvm::DenseMap<mlir::Value, Meaning> accumulators_;
};

} // namespace dx
