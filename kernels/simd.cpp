#include "kernels/simd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "kernels/block_loops-inl.h"
#include "kernels/dot-inl.h"

HWY_BEFORE_NAMESPACE();
namespace dx::kernels::HWY_NAMESPACE {

template <class T>
constexpr BlockLoops<T> blockLoops() {
  return {load<T>,    fold<T>,       foldChannels<T>, depthwise<T>, blend<T>,
          combine<T>, accumulate<T>, rescale<T>,      activate<T>,  store<T>};
}

const Simd *loopsOfTarget() {
  static constexpr Simd kLoops = {
      kValuesInWord,         kLanes, kLanes * kPanelVectors, dot, blockLoops<int32_t>(),
      blockLoops<int64_t>(),
  };
  return &kLoops;
}

} // namespace dx::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace dx::kernels {

HWY_EXPORT(loopsOfTarget);

const Simd &simd() { return *HWY_DYNAMIC_DISPATCH(loopsOfTarget)(); }

} // namespace dx::kernels
#endif
