// The inner loops of the integer kernels, compiled for each instruction set. They work on blocks
// of accumulators that fit the first-level cache.
#pragma once

#include "support/arithmetic.h"
#include "support/dtype.h"

#include <array>
#include <cstddef>
#include <span>

namespace dx::kernels {

constexpr int kBlockPixels = 48;
constexpr int kBlockChannels = 64;

/// Accumulators of 32 bits where those provably suffice, and of 64 bits elsewhere.
template <class T>
struct Block {
  int pixels = 0;
  int channels = 0;
  alignas(64) std::array<std::array<T, kBlockChannels>, kBlockPixels> values;
};

/// The address of each of a block's pixels in some tensor, and the bytes to its first channel.
struct Pixels {
  DType type;
  std::byte *const *addresses;
  int64_t offset;
};

/// Rescales from a block's first channel on. With `t = (x << left) + offset`, the result is
/// `(t * multiplier + half) >> right`, where a block of 32 bits keeps only the product's high half.
struct RescaleLanes {
  const int32_t *left;
  const int32_t *offset;
  const int32_t *multiplier;
  const int32_t *right;
};

/// How a resize reads its input. Each of its rows holds a position and `count` weights.
struct Taps {
  int64_t count;
  /// The positions of the input's first and last entries, and the bytes between two entries.
  int64_t first;
  int64_t last;
  int64_t step;
};

template <class T>
struct BlockLoops {
  /// `block = value - zero`. With `broadcast`, each pixel has one value for all its channels.
  void (*load)(Block<T> &block, Pixels from, bool broadcast, int32_t zero);
  /// Combines, for each pixel and channel, the values that lie `taps` bytes from it.
  void (*fold)(Block<T> &block, Combine combine, Pixels from, std::span<const int64_t> taps);
  /// As fold, and across `length` channels too, into the block's only channel.
  void (*foldChannels)(Block<T> &block, Combine combine, Pixels from, std::span<const int64_t> taps,
                       int64_t length);
  /// `block = start + sum of value * weight` over the taps, whose weights lie `pitch` apart.
  void (*depthwise)(Block<T> &block, Pixels from, std::span<const int64_t> taps,
                    const int32_t *weights, int64_t pitch, const int64_t *start);
  /// `block = sum of value * weight` over the taps of each pixel's row in `rows`.
  void (*blend)(Block<T> &block, Pixels from, Pixels rows, const Taps &taps);
  void (*combine)(Block<T> &block, Combine combine, const Block<T> &other);
  /// `block += part << shift`.
  void (*accumulate)(Block<T> &block, const Block<int32_t> &part, int shift);
  /// Rescales if `rescale` is given, then adds `addend` if that is.
  void (*rescale)(Block<T> &block, const RescaleLanes *rescale, const Block<T> *addend);
  /// Clamps, then interpolates in `table` if it is given.
  void (*activate)(Block<T> &block, T low, T high, const int16_t *table);
  /// Rescales if `rescale` is given, clamps, adds `zero` and stores.
  void (*store)(const Block<T> &block, const RescaleLanes *rescale, T low, T high, T zero,
                Pixels to);
};

/// The operands of dot products, in words of 32 bits. A pixel's words lie in runs.
struct DotOperands {
  Pixels input;
  std::span<const int64_t> runs;
  int64_t wordsInRun;
  /// For each panel of channels: for each run and word, one word for each of its channels.
  const int32_t *weights;
  /// What each channel's sum starts from.
  const int32_t *start;
};

struct Simd {
  /// 4 when a word holds bytes, unsigned inputs and signed weights. 2 when it holds int16: without
  /// VNNI, the instructions for bytes saturate.
  int valuesInWord;
  /// A panel has `panelChannels` channels. The last has fewer, rounded up to whole `lanes`.
  int lanes;
  int panelChannels;
  void (*dot)(Block<int32_t> &block, const DotOperands &operands);
  BlockLoops<int32_t> narrow;
  BlockLoops<int64_t> wide;

  template <class T>
  const BlockLoops<T> &loops() const {
    if constexpr (sizeof(T) == 4)
      return narrow;
    else
      return wide;
  }
};

/// The loops for the best instruction set of this CPU.
const Simd &simd();

} // namespace dx::kernels
