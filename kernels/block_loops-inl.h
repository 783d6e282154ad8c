// The loops of BlockLoops. Included once for each instruction set.
#if defined(DX_KERNELS_BLOCK_LOOPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef DX_KERNELS_BLOCK_LOOPS_INL_H
#undef DX_KERNELS_BLOCK_LOOPS_INL_H
#else
#define DX_KERNELS_BLOCK_LOOPS_INL_H
#endif

#include "kernels/simd.h"

#include <hwy/highway.h>

#include <algorithm>

HWY_BEFORE_NAMESPACE();
namespace dx::kernels::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vector = hn::Vec<Tag<T>>;
template <class T>
constexpr int kStep = hn::MaxLanes(Tag<T>());

/// Calls `visit(S{})` with the type that stores `type`, which is no wider than T.
template <class T, class Visit>
HWY_INLINE void withStorage(DType type, Visit visit) {
  if (type == DType::I8)
    visit(int8_t{});
  else if (type == DType::I16)
    visit(int16_t{});
  else if (type == DType::I32)
    visit(int32_t{});
  else if (type == DType::I64)
    visit(T{});
  else
    visit(uint8_t{});
}

/// Calls `visit` with a function that combines two vectors.
template <class Visit>
HWY_INLINE void withCombine(Combine combine, Visit visit) {
  switch (combine) {
  case Combine::Add:
    return visit([](auto a, auto b) HWY_ATTR { return hn::Add(a, b); });
  case Combine::Sub:
    return visit([](auto a, auto b) HWY_ATTR { return hn::Sub(a, b); });
  case Combine::Mul:
    return visit([](auto a, auto b) HWY_ATTR { return hn::Mul(a, b); });
  case Combine::Min:
    return visit([](auto a, auto b) HWY_ATTR { return hn::Min(a, b); });
  default:
    return visit([](auto a, auto b) HWY_ATTR { return hn::Max(a, b); });
  }
}

template <class T, class S>
HWY_INLINE Vector<T> widen(const S *values) {
  auto stored = hn::LoadU(hn::Rebind<S, Tag<T>>(), values);
  if constexpr (sizeof(S) == sizeof(T))
    return stored;
  else if constexpr (sizeof(T) == 4 || sizeof(S) == 4)
    return hn::PromoteTo(Tag<T>(), stored);
  else
    return hn::PromoteTo(Tag<T>(), hn::PromoteTo(hn::Rebind<int32_t, Tag<T>>(), stored));
}

/// The lanes, which are already in the range of S.
template <class S, class T>
HWY_INLINE auto narrow(Vector<T> lanes) {
  const hn::Rebind<S, Tag<T>> d;
  if constexpr (sizeof(S) == sizeof(T))
    return lanes;
  else
    return hn::BitCast(d, hn::TruncateTo(hn::RebindToUnsigned<decltype(d)>(),
                                         hn::BitCast(hn::RebindToUnsigned<Tag<T>>(), lanes)));
}

template <class S>
HWY_INLINE S *at(const Pixels &pixels, int pixel, int64_t bytes = 0) {
  return reinterpret_cast<S *>(pixels.addresses[pixel] + pixels.offset + bytes);
}

/// Replaces each vector of the block with `compute(pixel, channel)`.
template <class T, class Compute>
HWY_INLINE void fill(Block<T> &block, Compute compute) {
  const int pixels = block.pixels;
  const int channels = block.channels;
  for (int c = 0; c < channels; c += kStep<T>)
    for (int p = 0; p < pixels; ++p)
      hn::Store(compute(p, c), Tag<T>(), &block.values[p][c]);
}

template <class T>
HWY_INLINE Vector<T> get(const Block<T> &block, int pixel, int channel) {
  return hn::Load(Tag<T>(), &block.values[pixel][channel]);
}

template <class T>
void load(Block<T> &block, Pixels from, bool broadcast, int32_t zero) {
  const Tag<T> d;
  withStorage<T>(from.type, [&]<class S>(S) HWY_ATTR {
    if (broadcast)
      fill(block, [&](int p, int) HWY_ATTR { return hn::Set(d, T{*at<S>(from, p)} - zero); });
    else
      fill(block, [&](int p, int c)
                      HWY_ATTR { return hn::Sub(widen<T>(at<S>(from, p) + c), hn::Set(d, zero)); });
  });
}

template <class T, class S, class Merge>
HWY_INLINE Vector<T> foldTaps(const S *first, std::span<const int64_t> taps, Merge merge) {
  const auto *bytes = reinterpret_cast<const std::byte *>(first);
  Vector<T> result = widen<T>(reinterpret_cast<const S *>(bytes + taps[0]));
  for (int64_t tap : taps.subspan(1))
    result = merge(result, widen<T>(reinterpret_cast<const S *>(bytes + tap)));
  return result;
}

template <class T>
void fold(Block<T> &block, Combine combine, Pixels from, std::span<const int64_t> taps) {
  withStorage<T>(from.type, [&]<class S>(S) HWY_ATTR {
    withCombine(combine, [&](auto merge) HWY_ATTR {
      fill(block,
           [&](int p, int c) HWY_ATTR { return foldTaps<T>(at<S>(from, p) + c, taps, merge); });
    });
  });
}

template <class T>
void foldChannels(Block<T> &block, Combine combine, Pixels from, std::span<const int64_t> taps,
                  int64_t length) {
  const Tag<T> d;
  const Vector<T> neutral = hn::Set(d, combine == Combine::Min   ? hwy::LimitsMax<T>()
                                       : combine == Combine::Max ? hwy::LimitsMin<T>()
                                                                 : 0);
  withStorage<T>(from.type, [&]<class S>(S) HWY_ATTR {
    withCombine(combine, [&](auto merge) HWY_ATTR {
      fill(block, [&](int p, int) HWY_ATTR {
        Vector<T> total = neutral;
        for (int64_t c = 0; c < length; c += kStep<T>) {
          auto inside = hn::FirstN(d, std::min<int64_t>(length - c, kStep<T>));
          total = merge(
              total, hn::IfThenElse(inside, foldTaps<T>(at<S>(from, p) + c, taps, merge), neutral));
        }
        return combine == Combine::Min   ? hn::MinOfLanes(d, total)
               : combine == Combine::Max ? hn::MaxOfLanes(d, total)
                                         : hn::SumOfLanes(d, total);
      });
    });
  });
}

/// A sum of products. Blocks of 32 bits take values and weights that fit int16, with the weight's
/// upper half cleared, because a product of pairs is much faster than one of words.
template <class T>
class ProductSum {
public:
  HWY_INLINE ProductSum() : sum_(hn::Zero(Tag<T>())), rest_(sum_) {}

  HWY_INLINE void add(Vector<T> value, Vector<T> weight) {
    if constexpr (sizeof(T) == 8) {
      sum_ = hn::Add(sum_, hn::Mul(value, weight));
    } else {
      const hn::Repartition<int16_t, Tag<T>> pairs;
      sum_ = hn::ReorderWidenMulAccumulate(Tag<T>(), hn::BitCast(pairs, value),
                                           hn::BitCast(pairs, weight), sum_, rest_);
    }
  }

  HWY_INLINE Vector<T> total() const {
    if constexpr (sizeof(T) == 8)
      return sum_;
    else
      return hn::RearrangeToOddPlusEven(sum_, rest_);
  }

private:
  Vector<T> sum_;
  /// Only some instruction sets use it.
  Vector<T> rest_;
};

template <class T>
void depthwise(Block<T> &block, Pixels from, std::span<const int64_t> taps, const int32_t *weights,
               int64_t pitch, const int64_t *start) {
  // Several pixels share each weight, and their sums do not wait for each other.
  constexpr int rows = 8;
  const Tag<T> d;
  const Vector<T> mask = hn::Set(d, sizeof(T) == 4 ? 0xFFFF : -1);
  withStorage<T>(from.type, [&]<class S>(S) HWY_ATTR {
    for (int c = 0; c < block.channels; c += kStep<T>) {
      std::array<T, kStep<T>> starts;
      std::copy_n(start + c, kStep<T>, starts.begin());
      for (int p = 0; p < block.pixels; p += rows) {
        std::array<const std::byte *, rows> inputs;
        ProductSum<T> sums[rows];
        HWY_UNROLL(8)
        for (int r = 0; r < rows; ++r)
          inputs[r] = at<std::byte>(from, std::min(p + r, block.pixels - 1), c * sizeof(S));
        const int32_t *tapWeights = weights + c;
        for (int64_t tap : taps) {
          Vector<T> weight = hn::And(widen<T>(tapWeights), mask);
          HWY_UNROLL(8)
          for (int r = 0; r < rows; ++r)
            sums[r].add(widen<T>(reinterpret_cast<const S *>(inputs[r] + tap)), weight);
          tapWeights += pitch;
        }
        HWY_UNROLL(8)
        for (int r = 0; r < rows; ++r)
          hn::Store(hn::Add(sums[r].total(), hn::LoadU(d, starts.data())), d,
                    &block.values[p + r][c]);
      }
    }
  });
}

template <class T>
void blend(Block<T> &block, Pixels from, Pixels rows, const Taps &taps) {
  const Tag<T> d;
  withStorage<T>(from.type, [&]<class S>(S) HWY_ATTR {
    fill(block, [&](int p, int c) HWY_ATTR {
      const int32_t *row = at<int32_t>(rows, p);
      Vector<T> sum = hn::Zero(d);
      for (int64_t tap = 0; tap < taps.count; ++tap) {
        int64_t entry = std::clamp(row[0] + tap, taps.first, taps.last) - taps.first;
        sum = hn::MulAdd(widen<T>(at<S>(from, p, entry * taps.step) + c), hn::Set(d, row[tap + 1]),
                         sum);
      }
      return sum;
    });
  });
}

template <class T>
void combine(Block<T> &block, Combine combine, const Block<T> &other) {
  if (isComparison(combine))
    return fill(block, [&](int p, int c) HWY_ATTR {
      Vector<T> a = get(block, p, c);
      Vector<T> b = get(other, p, c);
      return hn::IfThenElseZero(combine == Combine::Equal ? hn::Eq(a, b) : hn::Gt(a, b),
                                hn::Set(Tag<T>(), 1));
    });
  withCombine(combine, [&](auto merge) HWY_ATTR {
    fill(block, [&](int p, int c) HWY_ATTR { return merge(get(block, p, c), get(other, p, c)); });
  });
}

template <class T>
void accumulate(Block<T> &block, const Block<int32_t> &part, int shift) {
  fill(block, [&](int p, int c) HWY_ATTR {
    return hn::Add(get(block, p, c), hn::ShiftLeftSame(widen<T>(&part.values[p][c]), shift));
  });
}

/// The rescales of one vector of channels, in registers.
template <class T>
class Rescaler {
public:
  HWY_INLINE Rescaler(const RescaleLanes &lanes, int channel)
      : left_(widen<T>(lanes.left + channel)), offset_(widen<T>(lanes.offset + channel)),
        multiplier_(widen<T>(lanes.multiplier + channel)), oddMultiplier_(hn::DupOdd(multiplier_)),
        right_(widen<T>(lanes.right + channel)),
        half_(hn::ShiftRight<1>(hn::Shl(hn::Set(Tag<T>(), 1), right_))) {}

  HWY_INLINE Vector<T> operator()(Vector<T> x) const {
    return hn::Shr(hn::Add(product(hn::Add(hn::Shl(x, left_), offset_)), half_), right_);
  }

private:
  HWY_INLINE Vector<T> product(Vector<T> x) const {
    const Tag<T> d;
    if constexpr (sizeof(T) == 8)
      return hn::Mul(x, multiplier_);
    else
      return hn::InterleaveOdd(d, hn::BitCast(d, hn::MulEven(x, multiplier_)),
                               hn::BitCast(d, hn::MulEven(hn::DupOdd(x), oddMultiplier_)));
  }

  Vector<T> left_, offset_, multiplier_, oddMultiplier_, right_, half_;
};

/// Calls `visit(channel, rescaler)` for each vector of channels.
template <class T, class Visit>
HWY_INLINE void forEachRescaler(int channels, const RescaleLanes *lanes, Visit visit) {
  for (int c = 0; c < channels; c += kStep<T>) {
    if (lanes)
      visit(c, Rescaler<T>(*lanes, c));
    else
      visit(c, [](Vector<T> x) HWY_ATTR { return x; });
  }
}

template <class T>
void rescale(Block<T> &block, const RescaleLanes *lanes, const Block<T> *addend) {
  const int pixels = block.pixels;
  forEachRescaler<T>(block.channels, lanes, [&](int c, auto rescaler) HWY_ATTR {
    for (int p = 0; p < pixels; ++p) {
      Vector<T> value = rescaler(get(block, p, c));
      hn::Store(addend ? hn::Add(value, get(*addend, p, c)) : value, Tag<T>(), &block.values[p][c]);
    }
  });
}

/// Interpolates between knots, for inputs in the range of int16.
template <class T>
HWY_INLINE Vector<T> lookUp(Vector<T> input, const int16_t *table) {
  const hn::Rebind<int32_t, Tag<T>> d;
  auto x = narrow<int32_t, T>(input);
  auto fraction = hn::And(x, hn::Set(d, (1 << kTableFractionBits) - 1));
  auto knot = hn::Add(hn::ShiftRight<kTableFractionBits>(x), hn::Set(d, kTableKnots / 2));
  // One word holds a knot and the next.
  auto both = hn::GatherOffset(d, reinterpret_cast<const int32_t *>(table), hn::Add(knot, knot));
  auto shares =
      hn::Or(hn::ShiftLeft<16>(fraction), hn::Sub(hn::Set(d, 1 << kTableFractionBits), fraction));
  const hn::Repartition<int16_t, decltype(d)> pairs;
  auto result = hn::WidenMulPairwiseAdd(d, hn::BitCast(pairs, both), hn::BitCast(pairs, shares));
  if constexpr (sizeof(T) == 4)
    return result;
  else
    return hn::PromoteTo(Tag<T>(), result);
}

template <class T>
void activate(Block<T> &block, T low, T high, const int16_t *table) {
  const Tag<T> d;
  fill(block, [&](int p, int c) HWY_ATTR {
    Vector<T> value = hn::Clamp(get(block, p, c), hn::Set(d, low), hn::Set(d, high));
    return table ? lookUp<T>(value, table) : value;
  });
}

template <class T>
void store(const Block<T> &block, const RescaleLanes *lanes, T low, T high, T zero, Pixels to) {
  const Tag<T> d;
  const int pixels = block.pixels;
  const int channels = block.channels;
  const Vector<T> lows = hn::Set(d, low);
  const Vector<T> highs = hn::Set(d, high);
  const Vector<T> zeros = hn::Set(d, zero);
  withStorage<T>(to.type, [=, &block]<class S>(S) HWY_ATTR {
    const hn::Rebind<S, Tag<T>> stored;
    forEachRescaler<T>(channels, lanes, [=, &block](int c, auto rescaler) HWY_ATTR {
      auto result = [&](int p) HWY_ATTR {
        return narrow<S, T>(hn::Add(hn::Clamp(rescaler(get(block, p, c)), lows, highs), zeros));
      };
      if (channels - c >= kStep<T>)
        for (int p = 0; p < pixels; ++p)
          hn::StoreU(result(p), stored, at<S>(to, p) + c);
      else
        for (int p = 0; p < pixels; ++p)
          hn::StoreN(result(p), stored, at<S>(to, p) + c, channels - c);
    });
  });
}

} // namespace dx::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
