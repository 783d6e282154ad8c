// The arithmetic of docs/npu.md as plain loops, and the means to compare the kernels with it.
#pragma once

#include "kernels/integer.h"
#include "tests/support/helpers.h"

namespace dx::kernels {

/// One element of a tensor of any type and strides.
template <class T = int64_t>
T get(const Tensor &tensor, DimsRef index) {
  return withType(tensor.type(), [&]<class S>(S) {
    return static_cast<T>(tensor.data<S>()[tensor.layout().offsetOf(index)]);
  });
}

template <class T>
void set(const Tensor &tensor, DimsRef index, T value) {
  withType(tensor.type(), [&]<class S>(S) {
    tensor.data<S>()[tensor.layout().offsetOf(index)] = static_cast<S>(value);
  });
}

/// A dense tensor of `value(index)`.
template <class Value>
Tensor tabulate(DType type, DimsRef shape, Value value) {
  Tensor result(type, shape);
  forEachIndex(shape, [&](const Dims &index) { set(result, index, value(index)); });
  return result;
}

/// Calls `visit(ky, kx, index)` for each tap of an output's window. Padding has no index.
template <class Visit>
void forEachTap(const Tensor &input, const Window &window, const Dims &output, Visit visit) {
  for (int64_t ky = 0; ky < window.kernel[0]; ++ky)
    for (int64_t kx = 0; kx < window.kernel[1]; ++kx) {
      int64_t y = output[1] * window.stride[0] + ky * window.dilation[0] - window.padBefore[0];
      int64_t x = output[2] * window.stride[1] + kx * window.dilation[1] - window.padBefore[1];
      bool inside = y >= 0 && y < input.size(1) && x >= 0 && x < input.size(2);
      visit(ky, kx, inside ? std::optional(Dims{output[0], y, x, output[3]}) : std::nullopt);
    }
}

template <class T>
T combined(Combine combine, T a, T b) {
  if (isComparison(combine))
    return combine == Combine::Greater ? a > b : a == b;
  return combine == Combine::Add   ? a + b
         : combine == Combine::Sub ? a - b
         : combine == Combine::Mul ? a * b
         : combine == Combine::Min ? std::min(a, b)
                                   : std::max(a, b);
}

/// These four give accumulators. `zeros` has one value, or one for each input channel.
Tensor plainConvolution(const Tensor &input, llvm::ArrayRef<int32_t> zeros, const Tensor &weights,
                        int64_t weightZero, const Window &window, DimsRef shape);
Tensor plainPool(Combine combine, const Tensor &input, llvm::ArrayRef<int32_t> zeros,
                 const Window &window, DimsRef shape);
Tensor plainReduction(Combine combine, const Tensor &input, DimsRef shape);
Tensor plainResize(const Tensor &input, DimsRef positions, const Tensor &weights);

/// An output stage, with its addend and the type that it stores.
struct Stage {
  DType type = DType::I32;
  StageSettings settings;
  OutputStage::Constants constants;
  Tensor addend;
};

/// Any value of the type, and often one of its limits.
int32_t randomValue(Random &random, DType type);
/// One value, or one for each channel.
std::vector<int32_t> randomZeros(Random &random, DType type, int64_t channels);
/// Random values in a view that may be unaligned, strided, or a slice of the channels.
Tensor randomView(Random &random, DType type, DimsRef shape);
/// Likewise, with some axes broadcast.
Tensor randomBroadcast(Random &random, DType type, DimsRef shape);
/// A window, and the output's shape: `input`'s, with other rows and columns.
std::pair<Window, Dims> randomWindow(Random &random, DimsRef input);
/// Any steps of the output stage, scaled so that few of these accumulators saturate.
Stage randomStage(Random &random, const Tensor &accumulators);

/// Calls `body` with each instruction set of this CPU, on one thread and on two.
void onEveryInstructionSet(llvm::function_ref<void()> body);

/// Expects `kernel` to store what `stage` makes of the accumulators, and to change no other byte.
void expectStores(Random &random, const Tensor &accumulators, const Stage &stage,
                  llvm::function_ref<void(const Destination &)> kernel);

} // namespace dx::kernels
