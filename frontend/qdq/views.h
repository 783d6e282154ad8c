// The module has its channels last, and ONNX has them second. So transposes and reshapes only
// change how a tensor is looked at, most ops work in whatever order they find, and elements move
// when an op insists on another. The moves of the module and those of ONNX's ops then cancel.
//
// A list of *axes* says, for each axis of an ONNX tensor, which axis of the module's value it is.
// It may leave out axes of size 1.
#pragma once

#include "frontend/qdq/rounding.h"

namespace dx::qdq {

/// A value of the module, as a view of an ONNX tensor or of a constant that is not written yet.
struct View {
  std::string name;
  Dims onnxShape;
  /// Has the value's shape, and visits each element once.
  Layout layout;
  Tensor constant;
  /// That of a constant's integers, or that of the per-tensor DequantizeLinear that gives `name`.
  std::optional<npu::Encoding> encoding;

  static View of(std::string name, DimsRef shape, DimsRef axes);
  static View of(const Tensor &constant, std::optional<npu::Encoding> encoding = std::nullopt);

  Dims shape() const { return layout.shape(); }
  /// Those in which no element has to move.
  Dims axes() const;
};

/// The axes in which an op best gives a result of this shape from these operands of its rank.
Dims axesFor(DimsRef shape, llvm::ArrayRef<View> operands);
/// `axes` with `axis` among them.
Dims including(Dims axes, int64_t axis);

inline int64_t positionOf(DimsRef axes, int64_t axis) {
  return llvm::find(axes, axis) - axes.begin();
}

/// The axes of an image in ONNX's convolutions and pools.
constexpr std::array<int64_t, 4> kImageAxes = {0, 3, 1, 2};

/// Writes the nodes that views turn out to need, each once.
class Mover {
public:
  Mover(Writer &writer, Rounding &rounding) : writer_(writer), rounding_(rounding) {}

  /// The tensor that holds the value with these axes.
  std::string arranged(const View &view, DimsRef axes);
  View reshaped(View view, DimsRef shape);

private:
  std::string reshapedTensor(const View &view, DimsRef shape);
  /// Readers expect each op on 8 bits to stand between DequantizeLinear and QuantizeLinear.
  std::string roundedLike(const View &view, const std::string &moved);

  Writer &writer_;
  Rounding &rounding_;
  llvm::StringMap<std::string> moved_;
};

} // namespace dx::qdq
