// What samples tell of a value beside its range. The passes that measure leave it in
// `npu.measures`, and those that decide read it there. Each list has an entry for each channel.
#pragma once

#include "dialects/npu/annotations.h"

#include <Eigen/Core>

namespace dx {
namespace measure {

/// What 8 bits should cover, with room for the values that the samples lack.
constexpr llvm::StringLiteral kLow = "low";
constexpr llvm::StringLiteral kHigh = "high";
/// See backdrop.h. Most values have none.
constexpr llvm::StringLiteral kBackdrop = "backdrop";
constexpr llvm::StringLiteral kMean = "mean";
constexpr llvm::StringLiteral kVariance = "variance";
/// The outputs' noise, as a share of their signal, if each element gets noise of variance 1.
constexpr llvm::StringLiteral kSensitivity = "sensitivity";
/// Likewise, but for the elements at zero, which is stored exactly.
constexpr llvm::StringLiteral kExposure = "exposure";
/// On a convolution. See correlations.h.
constexpr llvm::StringLiteral kFactors = "factors";
constexpr llvm::StringLiteral kOrder = "order";
/// On a value whose noise is judged, for each part: the root of its mean energy. See signals.h.
constexpr llvm::StringLiteral kSignal = "signal";

/// Those that a table keeps.
constexpr std::array kKept = {kLow,         kHigh,     kBackdrop, kMean,  kVariance,
                              kSensitivity, kExposure, kFactors,  kOrder, kSignal};

} // namespace measure

using RowMajorMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// The elements of a dense float tensor.
inline Eigen::Map<Eigen::ArrayXf> arrayOf(const Tensor &tensor) {
  return {tensor.data<float>(), tensor.size()};
}

/// Likewise, in rows of this length.
inline Eigen::Map<RowMajorMatrix> matrixOf(const Tensor &tensor, int64_t columns) {
  return {tensor.data<float>(), tensor.size() / columns, columns};
}

/// Empty if it was not measured.
inline Eigen::ArrayXd channelMeasure(mlir::Value value, llvm::StringRef name) {
  Tensor tensor = npu::measureOf(value, name);
  return tensor ? Eigen::ArrayXd(arrayOf(tensor).cast<double>()) : Eigen::ArrayXd();
}

inline void setChannelMeasure(mlir::Value value, llvm::StringRef name, const Eigen::ArrayXd &list) {
  constexpr double largest = std::numeric_limits<float>::max();
  Tensor tensor(DType::F32, {list.size()});
  arrayOf(tensor) = list.max(-largest).min(largest).cast<float>();
  npu::setMeasure(value, name, tensor);
}

} // namespace dx
