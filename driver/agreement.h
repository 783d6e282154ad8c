// How close integer results are to the float model's.
#pragma once

#include "support/tensor.h"

#include <string>
#include <vector>

namespace mlir::func {
class FuncOp;
} // namespace mlir::func

namespace dx {

/// Sums over the values of one tensor, in any number of samples.
struct Agreement {
  std::string name;
  double reference = 0;
  double actual = 0;
  double both = 0;
  double noise = 0;

  void add(const Tensor &expected, const Tensor &got);
  double sqnrDb() const;
  double cosine() const;
};

struct OutputAgreement {
  Agreement whole;
  /// If it is a concatenation, its pieces and their places in the ONNX output.
  std::vector<Agreement> parts;
  std::vector<Box> boxes;

  /// One for each output of a float or an integer function, with no samples yet.
  static std::vector<OutputAgreement> of(mlir::func::FuncOp function);
  void add(const Tensor &expected, const Tensor &got);
};

/// The output or the part with the lowest SQNR, of those that are not all zero in float.
const Agreement *worstOf(llvm::ArrayRef<OutputAgreement> outputs);

} // namespace dx
