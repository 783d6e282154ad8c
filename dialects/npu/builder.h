#pragma once

#include "dialects/npu/annotations.h"

namespace dx::npu {

/// What an npu.pointwise does to its input.
struct Stage {
  Formula function;
  std::vector<float> scale = {1};
  std::vector<float> bias = {0};
  mlir::Value addend;
  float addendScale = 1;
  bool addAfter = false;

  static Stage of(PointwiseOp op);
  /// A uniform stage's function of its input, its addend aside.
  Formula wholeFunction() const;
  bool changesNothing() const { return !addend && isUniform() && wholeFunction().isIdentity(); }
  bool isUniform() const { return scale.size() == 1 && bias.size() == 1; }
  float scaleAt(int64_t channel) const { return scale[scale.size() == 1 ? 0 : channel]; }
  float biasAt(int64_t channel) const { return bias[bias.size() == 1 ? 0 : channel]; }
};

/// Builds float ops at one location, and works out their shapes. Views of constants are folded,
/// and views that change nothing are left out. Throws an Error for shapes that do not fit.
class GraphBuilder {
public:
  GraphBuilder(mlir::OpBuilder &builder, mlir::Location location)
      : builder_(builder), location_(location) {}

  mlir::Value constant(const Tensor &tensor, mlir::Type type = nullptr);
  mlir::Value scalar(float value) { return constant(Tensor::filled(DType::F32, {}, value)); }

  mlir::Value reshape(mlir::Value input, DimsRef shape);
  mlir::Value broadcast(mlir::Value input, DimsRef shape);
  mlir::Value transpose(mlir::Value input, DimsRef order);
  mlir::Value slice(mlir::Value input, const Box &box, DimsRef steps = {});
  mlir::Value slice(mlir::Value input, size_t axis, int64_t first, int64_t count, int64_t step = 1);
  mlir::Value concat(mlir::ValueRange parts, size_t axis);
  /// The entries of an axis at `indices`, whose axes take that one's place.
  mlir::Value gather(mlir::Value input, size_t axis, mlir::Value indices);
  mlir::Value filter(mlir::Value blocks, int32_t threshold);
  mlir::Value pad(mlir::Value input, DimsRef before, DimsRef after, float value);

  /// `padAfter` is for the bottom and the right.
  mlir::Value conv(mlir::Value image, mlir::Value weights, const Window &window = {},
                   Window::Pair padAfter = {0, 0});
  mlir::Value pool(Combine combine, mlir::Value image, const Window &window, Window::Pair padAfter);
  mlir::Value matmul(mlir::Value lhs, mlir::Value rhs);
  mlir::Value reduce(Combine combine, mlir::Value input, DimsRef axes);
  /// `weights` has a row of taps for each position, along an axis that is not the last.
  mlir::Value resize(mlir::Value input, size_t axis, DimsRef positions, const Tensor &weights);
  mlir::Value softmax(mlir::Value input, size_t axis);
  mlir::Value pointwise(mlir::Value input, const Stage &stage);
  mlir::Value map(mlir::Value input, const Formula &function);

  /// These broadcast as NumPy does.
  mlir::Value binary(Combine combine, mlir::Value lhs, mlir::Value rhs);
  mlir::Value add(mlir::Value lhs, mlir::Value rhs) { return binary(Combine::Add, lhs, rhs); }
  mlir::Value sub(mlir::Value lhs, mlir::Value rhs) { return binary(Combine::Sub, lhs, rhs); }
  mlir::Value mul(mlir::Value lhs, mlir::Value rhs) { return binary(Combine::Mul, lhs, rhs); }

  mlir::Value select(mlir::Value condition, mlir::Value onTrue, mlir::Value onFalse);

  /// Has the result of a pointwise op stored with this many bits, and in this range if it is
  /// known. No fusion removes such a result.
  mlir::Value pin(mlir::Value value, int bits,
                  std::optional<std::pair<float, float>> range = std::nullopt);
  /// Asks that whatever gives `value` store it with this many bits.
  mlir::Value widen(mlir::Value value, int bits);
  /// The result of `stage`, rounded to this very encoding.
  mlir::Value encode(mlir::Value input, const Encoding &encoding, const Stage &stage = {});
  /// A function that changes fast near zero, such as a root, and so needs a fine argument.
  mlir::Value steep(mlir::Value input, const Formula &function);

private:
  template <class Op, class... Arguments>
  mlir::Value create(DimsRef shape, Arguments &&...arguments);

  mlir::OpBuilder &builder_;
  mlir::Location location_;
};

Dims broadcastShape(DimsRef a, DimsRef b);

/// Says how many of a convolution's multiply-accumulates are the model's own.
void countMacsAs(mlir::Value sums, int64_t macs);

/// Has the host store an input with its channels last. Its users get it through a transpose.
void takeChannelsLast(mlir::BlockArgument input);

} // namespace dx::npu
