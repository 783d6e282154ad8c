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
  bool stored = elements >= 1 && elements <= 0x1p32 && port.storage() >= proto::U8 &&
                port.storage() <= proto::I32 && (!port.channels_last() || port.shape_size() > 2);
  auto fits = [&](int count) {
    return count == 1 || (port.shape_size() > 0 && count == storedShapeOf(port).back());
  };
  bool scaled = stored && port.scale_size() == port.zero_point_size() && fits(port.scale_size()) &&
                (port.offset().empty() || fits(port.offset_size()));
  if (!proto::ElementType_IsValid(port.type()) || !(port.on_host() || scaled))
    throw Error(std::format("the program's description of '{}' is damaged", port.name()));
}

/// A port's list, repeated so that a loop over it is worth starting.
template <class T>
static std::vector<float> repeated(const google::protobuf::RepeatedField<T> &list, int64_t size) {
  std::vector<float> values(std::min(size, roundUp(256, list.size())));
  for (auto [i, value] : llvm::enumerate(values))
    value = static_cast<float>(list[static_cast<int>(i % list.size())]);
  return values;
}

/// Replaces each value with `operation(value, its channel's entry in the list)`.
template <class T, class Operation>
static void update(const Tensor &tensor, const google::protobuf::RepeatedField<T> &list,
                   Operation operation) {
  if (list.empty())
    return;
  std::vector<float> entries = repeated(list, tensor.size());
  for (auto rest = tensor.values<float>(); !rest.empty();) {
    size_t count = std::min(entries.size(), rest.size());
    std::transform(rest.begin(), rest.begin() + count, entries.begin(), rest.begin(), operation);
    rest = rest.drop_front(count);
  }
}

template <class T>
static void quantize(const proto::Port &port, llvm::ArrayRef<float> values, T *stored) {
  int64_t size = std::ssize(values);
  auto scales = repeated(port.scale(), size);
  auto zeros = repeated(port.zero_point(), size);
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

static void storeIntegers(const proto::Port &port, const Tensor &value, const Tensor &stored) {
  auto isWhole = [](float x) { return x == std::trunc(x); };
  if (value.type() == DType::F32 && !llvm::all_of(value.toVector<float>(), isWhole))
    throw Error(std::format("'{}' holds fractions", port.name()), "the model has integers there",
                "give it whole numbers");
  Tensor integers =
      value.cast(typeOf(port) == DType::Bool ? DType::Bool : DType::I64).cast(DType::I64).clone();
  int64_t low = lowestOf(stored.type()) - port.zero_point(0);
  int64_t high = highestOf(stored.type()) - port.zero_point(0);
  for (int64_t &integer : integers.values<int64_t>()) {
    if (integer < low || integer > high)
      throw Error(std::format("'{}' holds the value {}", port.name(), integer),
                  std::format("the NPU takes integers from {} to {} there", low, high),
                  "give it smaller numbers");
    integer += port.zero_point(0);
  }
  stored.assign(integers.cast(stored.type()));
}

void store(const proto::Port &port, const Tensor &value, const Tensor &stored) {
  if (value.shape() != portShape(port))
    throw Error(std::format("input '{}' has the wrong shape", port.name()),
                std::format("it is {}, and the model takes {}", shapeText(value.shape()),
                            shapeText(portShape(port))));
  Tensor ordered = value.transpose(storedOrder(port));
  if (typeOf(port) != DType::F32 && stored.type() != DType::F32)
    return storeIntegers(port, ordered, stored);
  Tensor real = ordered.cast(DType::F32);
  if (!port.offset().empty() && real.data() == value.data())
    real = real.clone();
  update(real, port.offset(), std::minus());
  if (stored.type() == DType::F32)
    return stored.assign(real);
  withType(stored.type(),
           [&]<class T>(T) { quantize(port, real.values<float>(), stored.data<T>()); });
}

Tensor load(const proto::Port &port, const Tensor &stored) {
  if (port.on_host())
    return stored.cast(typeOf(port));
  bool whole = typeOf(port) != DType::F32 && stored.type() != DType::F32;
  Tensor values =
      stored.type() == DType::F32 ? stored.clone() : stored.cast(whole ? DType::I64 : DType::F32);
  if (whole) {
    for (int64_t &integer : values.values<int64_t>())
      integer -= port.zero_point(0);
  } else {
    update(values, port.zero_point(), std::minus());
    update(values, port.scale(), std::multiplies());
    update(values, port.offset(), std::plus());
  }
  return values.transpose(inverseOrder(storedOrder(port))).cast(typeOf(port));
}

} // namespace dx
