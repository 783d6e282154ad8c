// Dot products of a block of pixels with packed weights. Included once for each instruction set.
#if defined(DX_KERNELS_DOT_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DX_KERNELS_DOT_INL_H
#undef DX_KERNELS_DOT_INL_H
#else
#define DX_KERNELS_DOT_INL_H
#endif

#include "kernels/simd.h"

#include <hwy/highway.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace dx::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::ScalableTag<int32_t>;
using Sums = hn::Vec<Words>;

constexpr int kLanes = hn::MaxLanes(Words());
constexpr int kValuesInWord = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3_DL ? 4 : 2;
/// As many as leave six pixels' sums in registers, of which AVX2 and older have 16 and not 32.
constexpr int kPanelVectors = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 2 : 4;

HWY_INLINE Sums multiplyAdd(Sums inputs, Sums weights, Sums sums) {
  const Words d;
  if constexpr (kValuesInWord == 4) {
    return hn::SumOfMulQuadAccumulate(d, hn::BitCast(hn::Repartition<uint8_t, Words>(), inputs),
                                      hn::BitCast(hn::Repartition<int8_t, Words>(), weights), sums);
  } else {
    const hn::Repartition<int16_t, Words> pairs;
    return hn::Add(
        sums, hn::WidenMulPairwiseAdd(d, hn::BitCast(pairs, inputs), hn::BitCast(pairs, weights)));
  }
}

/// The sums of `Rows` pixels and `Vectors` vectors of channels, which stay in registers throughout.
template <int Rows, int Vectors>
HWY_NOINLINE void dotTile(Block<int32_t> &block, const DotOperands &operands, int pixel,
                          int channel) {
  const Words d;
  const int32_t *weights = operands.weights + channel * operands.runs.size() * operands.wordsInRun;
  std::array<const std::byte *, Rows> inputs;
  Sums sums[Rows][Vectors];
  HWY_UNROLL(8) for (int r = 0; r < Rows; ++r) {
    // Rows past the block's end repeat its last pixel.
    inputs[r] = operands.input.addresses[std::min(pixel + r, block.pixels - 1)];
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v)
      sums[r][v] = hn::LoadU(d, operands.start + channel + v * kLanes);
  }
  for (int64_t run : operands.runs) {
    int64_t at = operands.input.offset + run;
    int64_t end = at + 4 * operands.wordsInRun;
    do {
      Sums columns[Vectors];
      HWY_UNROLL(4)
      for (int v = 0; v < Vectors; ++v)
        columns[v] = hn::Load(d, weights + v * kLanes);
      HWY_UNROLL(8) for (int r = 0; r < Rows; ++r) {
        int32_t word = 0;
        hwy::CopyBytes<4>(inputs[r] + at, &word);
        HWY_UNROLL(4)
        for (int v = 0; v < Vectors; ++v)
          sums[r][v] = multiplyAdd(hn::Set(d, word), columns[v], sums[r][v]);
      }
      weights += Vectors * kLanes;
      at += 4;
    } while (at < end);
  }
  HWY_UNROLL(8) for (int r = 0; r < Rows; ++r) {
    HWY_UNROLL(4)
    for (int v = 0; v < Vectors; ++v)
      hn::Store(sums[r][v], d, &block.values[pixel + r][channel + v * kLanes]);
  }
}

template <int Vectors>
void dotPanel(Block<int32_t> &block, const DotOperands &operands, int channel) {
  if constexpr (Vectors > 1)
    if (block.channels - channel <= (Vectors - 1) * kLanes)
      return dotPanel<Vectors - 1>(block, operands, channel);
  constexpr int rows = Vectors == kPanelVectors ? 6 : 8;
  static_assert(kBlockPixels % rows == 0);
  int pixel = 0;
  for (; block.pixels - pixel > 2; pixel += rows)
    dotTile<rows, Vectors>(block, operands, pixel, channel);
  for (; pixel < block.pixels; ++pixel)
    dotTile<1, Vectors>(block, operands, pixel, channel);
}

inline void dot(Block<int32_t> &block, const DotOperands &operands) {
  for (int channel = 0; channel < block.channels; channel += kPanelVectors * kLanes)
    dotPanel<kPanelVectors>(block, operands, channel);
}

} // namespace dx::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
