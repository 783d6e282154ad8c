#include "support/tensor.h"

#include <algorithm>
#include <cmath>
#include <new>

namespace dx {

static constexpr size_t kAlignment = 64;

Tensor::Tensor(DType type, DimsRef shape) : type_(type), layout_(Layout::rowMajor(shape)) {
  // Aligned by hand: glibc does not reuse its own aligned blocks, and its heap would grow forever.
  size_t bytes = size() * bytesOf(type) + kSlack;
  size_t room = bytes + kAlignment;
  void *memory = operator new(room);
  owner_.reset(memory, [](void *block) { operator delete(block); });
  data_ = static_cast<std::byte *>(std::align(kAlignment, bytes, memory, room));
}

Tensor::Tensor(DType type, Layout layout, const void *data, std::shared_ptr<void> owner)
    : type_(type), layout_(std::move(layout)),
      data_(static_cast<std::byte *>(const_cast<void *>(data))), owner_(std::move(owner)) {}

template <class To, class From>
static To convert(From value) {
  using Limits = std::numeric_limits<To>;
  if constexpr (std::is_floating_point_v<To>)
    return static_cast<To>(value);
  else if constexpr (std::is_floating_point_v<From>)
    return value >= static_cast<From>(Limits::max())  ? Limits::max()
           : value > static_cast<From>(Limits::min()) ? static_cast<To>(value)
                                                      : Limits::min();
  else
    return static_cast<To>(std::clamp<int64_t>(value, Limits::min(), Limits::max()));
}

Tensor Tensor::filled(DType type, DimsRef shape, double value) {
  Tensor result(type, shape);
  withType(type, [&]<class T>(T) { std::ranges::fill(result.values<T>(), convert<T>(value)); });
  return result;
}

Tensor Tensor::view(Layout layout, int64_t offset) const {
  return {type_, std::move(layout), data_ + offset * bytesOf(type_), owner_};
}

Tensor Tensor::slice(const Box &box, DimsRef steps) const {
  return view(cropped(layout_, box.shape, steps), layout_.offsetOf(box.origin));
}

Tensor Tensor::slice(size_t axis, int64_t first, int64_t count) const {
  Box box = Box::whole(shape());
  box.origin[axis] = first;
  box.shape[axis] = count;
  return slice(box);
}

Tensor Tensor::reshape(DimsRef shape) const {
  if (size() == 0 || isDense(layout_))
    return view(Layout::rowMajor(shape));
  if (std::optional<Layout> layout = reshaped(layout_, shape))
    return view(*layout);
  return clone().reshape(shape);
}

Tensor Tensor::cast(DType type) const {
  Tensor source = dense();
  if (type == type_)
    return source;
  Tensor result(type, shape());
  withType(type_, [&]<class From>(From) {
    withType(type, [&]<class To>(To) {
      if (type == DType::Bool)
        llvm::transform(source.values<From>(), result.data<To>(), [](From x) { return x != 0; });
      else
        llvm::transform(source.values<From>(), result.data<To>(),
                        [](From x) { return convert<To>(x); });
    });
  });
  return result;
}

Tensor Tensor::clone() const {
  Tensor result(type_, shape());
  result.assign(*this);
  return result;
}

void Tensor::assign(const Tensor &source) const {
  if (size() == 0)
    return;
  Layout from = broadcasted(source.layout_, shape());
  Layout to = layout_;
  coalesceTogether({&from, &to});
  copyElements(source.data_, from, data_, to, bytesOf(type_));
}

/// Copies the last two axes of both layouts.
template <class T>
static void copyPlane(const T *source, llvm::ArrayRef<Layout::Leaf> from, T *destination,
                      llvm::ArrayRef<Layout::Leaf> to) {
  bool contiguous = from[1].stride == 1 && to[1].stride == 1;
  if (contiguous && to[1].size * sizeof(T) >= 8) {
    for (int64_t row = 0; row < to[0].size; ++row)
      std::memmove(destination + row * to[0].stride, source + row * from[0].stride,
                   to[1].size * sizeof(T));
    return;
  }
  // A short inner loop would spend its time on starting and stopping.
  size_t inner = to[1].size >= std::min<int64_t>(to[0].size, 8) ? 1 : 0;
  const Layout::Leaf read = from[inner];
  const Layout::Leaf write = to[inner];
  const int64_t rows = to[1 - inner].size;
  const int64_t readPitch = from[1 - inner].stride;
  const int64_t writePitch = to[1 - inner].stride;
  // A transpose goes in strips, so that each cache line is still there for the next row.
  constexpr int64_t strip = 256;
  for (int64_t first = 0; first < write.size; first += strip)
    for (int64_t row = 0; row < rows; ++row) {
      const T *in = source + row * readPitch;
      T *out = destination + row * writePitch;
      for (int64_t i = first, end = std::min(first + strip, write.size); i < end; ++i)
        out[i * write.stride] = in[i * read.stride];
    }
}

void copyElements(const std::byte *source, const Layout &from, std::byte *destination,
                  const Layout &to, int64_t width) {
  if (to.rank() < 2) {
    Dims shape = withRank(to.shape(), 2);
    copyElements(source, broadcasted(from, shape), destination, broadcasted(to, shape), width);
    return;
  }
  DType word = width == 1   ? DType::U8
               : width == 2 ? DType::I16
               : width == 4 ? DType::I32
                            : DType::I64;
  Dims shape = to.shape();
  Dims index(shape.size() - 2, 0);
  withType(word, [&]<class T>(T) {
    do
      copyPlane(reinterpret_cast<const T *>(source) + from.offsetOf(index),
                from.leaves().take_back(2), reinterpret_cast<T *>(destination) + to.offsetOf(index),
                to.leaves().take_back(2));
    while (nextIndex(index, shape));
  });
}

Tensor concatenate(llvm::ArrayRef<Tensor> parts, size_t axis) {
  Dims shape = parts.front().shape();
  for (const Tensor &part : parts.drop_front())
    shape[axis] += part.size(axis);
  Tensor result(parts.front().type(), shape);
  int64_t position = 0;
  for (const Tensor &part : parts) {
    result.slice(axis, position, part.size(axis)).assign(part);
    position += part.size(axis);
  }
  return result;
}

} // namespace dx
