#include "runtime/ports.h"

#include "support/error.h"

#include <cmath>

namespace dx {

static Dims storedOrder(const proto::Port &port) {
  return port.channels_last() ? channelsLastOrder(port.shape_size())
                              : identityOrder(port.shape_size());
}

Dims storedShapeOf(const proto::Port &port) { return permuted(portShape(port), storedOrder(port)); }

void checkPort(const proto::Port &port) {
  double elements = 1;
  for (int64_t size : port.shape())
    elements *= static_cast<double>(std::max<int64_t>(size, 0));
  bool valid = elements >= 1 && elements <= 0x1p32 && port.storage() >= proto::U8 &&
               port.storage() <= proto::I32 && (!port.channels_last() || port.shape_size() > 2) &&
               port.scale_size() == port.zero_point_size() &&
               (port.scale_size() == 1 ||
                (port.shape_size() > 0 && port.scale_size() == storedShapeOf(port).back()));
  if (!valid)
    throw Error(std::format("the program's description of '{}' is damaged", port.name()));
}

/// `transform` of each scale and zero point, repeated so that a loop over them is worth starting.
template <class Transform>
static std::vector<float> repeated(const proto::Port &port, int64_t size, Transform transform) {
  std::vector<float> values(std::min(size, roundUp(256, port.scale_size())));
  for (auto [i, value] : llvm::enumerate(values))
    value = static_cast<float>(transform(static_cast<int>(i % port.scale_size())));
  return values;
}

template <class T>
static void quantize(const proto::Port &port, llvm::ArrayRef<float> values, T *stored) {
  int64_t size = std::ssize(values);
  auto scales = repeated(port, size, [&](int c) { return port.scale(c); });
  auto zeros = repeated(port, size, [&](int c) { return port.zero_point(c); });
  // A float cannot count every value of 32 bits.
  using Code = std::conditional_t<sizeof(T) < 4, float, double>;
  // Adding and taking away this number rounds to the nearest even integer, on any CPU's SIMD.
  constexpr Code rounder = 1.5 / std::numeric_limits<Code>::epsilon();
  const auto low = static_cast<Code>(lowestOf(dtypeOf<T>()));
  const auto high = static_cast<Code>(highestOf(dtypeOf<T>()));
  for (int64_t first = 0; first < size; first += std::ssize(scales)) {
    const float *__restrict in = &values[first];
    T *__restrict out = stored + first;
    for (int64_t i = 0, count = std::min(std::ssize(scales), size - first); i < count; ++i) {
      Code code = in[i] / scales[i] + rounder - rounder + zeros[i];
      code = code > low ? code : low;
      out[i] = static_cast<T>(static_cast<int32_t>(code < high ? code : high));
    }
  }
}

void store(const proto::Port &port, const Tensor &value, const Tensor &stored) {
  if (value.shape() != portShape(port))
    throw Error(std::format("input '{}' has the wrong shape", port.name()),
                std::format("it is {}, and the model takes {}", shapeText(value.shape()),
                            shapeText(portShape(port))));
  Tensor real = value.transpose(storedOrder(port)).cast(DType::F32);
  if (stored.type() == DType::F32)
    return stored.assign(real);
  withType(stored.type(),
           [&]<class T>(T) { quantize(port, real.values<float>(), stored.data<T>()); });
}

Tensor load(const proto::Port &port, const Tensor &stored) {
  Tensor real = stored.type() == DType::F32 ? stored.clone() : stored.cast(DType::F32);
  if (port.scale_size() > 0) {
    auto scales = repeated(port, real.size(), [&](int c) { return port.scale(c); });
    auto zeros = repeated(port, real.size(), [&](int c) { return port.zero_point(c); });
    for (auto rest = real.values<float>(); !rest.empty();) {
      size_t count = std::min(scales.size(), rest.size());
      for (size_t i = 0; i < count; ++i)
        rest[i] = (rest[i] - zeros[i]) * scales[i];
      rest = rest.drop_front(count);
    }
  }
  return real.transpose(inverseOrder(storedOrder(port))).dense();
}

} // namespace dx
