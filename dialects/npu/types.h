// What the types and constants of a module mean, in the product's own terms.
#pragma once

#include "dialects/npu/ops.h"
#include "targets/program.pb.h"

#include "mlir/IR/TypeUtilities.h"

namespace dx::npu {

inline bool isFloat(mlir::Value value) { return mlir::getElementTypeOrSelf(value).isF32(); }

inline bool isQuantized(mlir::Value value) {
  return llvm::isa<mlir::quant::QuantizedType>(mlir::getElementTypeOrSelf(value));
}

/// How elements of this type are stored. Accumulators of 48 bits take 64.
DType dtypeOf(mlir::Type type);
inline DType dtypeOf(mlir::Value value) { return dtypeOf(value.getType()); }

/// A `quant` type: `real = (stored - zero) * scale`, for the whole tensor or for each channel.
/// The channels of an activation are its last axis, and those of weights their first.
struct Encoding {
  DType storage = DType::U8;
  std::vector<double> scales;
  std::vector<int32_t> zeros;

  /// The narrowest that holds each whole number from `low` to `high` exactly.
  static Encoding whole(int64_t low = INT32_MIN, int64_t high = INT32_MAX);
  static Encoding of(mlir::Type type);
  static Encoding of(mlir::Value value) { return of(value.getType()); }

  bool isUniform() const { return scales.size() == 1; }
  bool isWhole() const { return isUniform() && scales[0] == 1; }
  double scale(int64_t channel) const { return scales[isUniform() ? 0 : channel]; }
  int32_t zero(int64_t channel) const { return zeros[isUniform() ? 0 : channel]; }
  /// The real values that some channel can hold.
  std::pair<double, double> range() const;

  /// That of a tensor with these of its channels, or of a part of it.
  Encoding pick(DimsRef channels) const;
  Encoding slice(const Box &box) const;
  /// Whether every channel is encoded alike in both.
  bool matches(const Encoding &other) const;

  /// A tensor of this encoding, with channels along `axis`, or else the last.
  mlir::RankedTensorType type(mlir::MLIRContext *context, DimsRef shape,
                              std::optional<int> axis = std::nullopt) const;
};

/// The elements of a constant, which live as long as the attribute is in use.
Tensor tensorOf(mlir::ElementsAttr elements);
/// Likewise, or an absent tensor if `value` is absent or not a constant.
Tensor constantOf(mlir::Value value);
/// Shares the memory of a large tensor, as a resource blob.
mlir::ElementsAttr attributeOf(mlir::MLIRContext *context, const Tensor &tensor);

/// An integer resize as the NPU takes it: for each row, its position and then its weights.
Tensor rowsOf(ResizeOp op);

/// Frees the blobs that are not used in `modules`, which must be all those of their context.
void releaseUnusedBlobs(llvm::ArrayRef<mlir::Operation *> modules);
/// Names the blobs by their order, so that the module's bytes do not tell how it was reached. No
/// other module can use them afterwards.
void renumberBlobs(mlir::Operation *module);

/// An input or an output, but for its address. `attributes` are the argument's or the result's.
proto::Port portOf(mlir::Type type, mlir::DictionaryAttr attributes);
google::protobuf::RepeatedPtrField<proto::Port> inputPorts(mlir::func::FuncOp function);
google::protobuf::RepeatedPtrField<proto::Port> outputPorts(mlir::func::FuncOp function);

/// The op's graph, with its ports complete but for their addresses.
proto::HostGraph hostGraphOf(HostOp op);

} // namespace dx::npu
