#pragma once

#include "support/dtype.h"
#include "support/views.h"

#include <cstring>
#include <memory>
#include <span>

namespace dx {

/// A typed view of memory, which keeps that memory alive if it owns it. Copies share the memory.
class Tensor {
public:
  /// Owned memory has this many readable bytes after its end, so that SIMD loops need no tails.
  static constexpr int64_t kSlack = 64;

  Tensor() = default;
  /// Dense and uninitialised.
  Tensor(DType type, DimsRef shape);
  /// A view of memory that `owner`, or else the caller, keeps alive.
  Tensor(DType type, Layout layout, const void *data, std::shared_ptr<void> owner = nullptr);

  /// A dense copy of `values`.
  template <class T>
  static Tensor of(llvm::ArrayRef<T> values, DimsRef shape) {
    return Tensor(dtypeOf<T>(), Layout::rowMajor(shape), values.data()).clone();
  }
  template <class T>
  static Tensor of(llvm::ArrayRef<T> values) {
    return of(values, {static_cast<int64_t>(values.size())});
  }
  static Tensor filled(DType type, DimsRef shape, double value);

  explicit operator bool() const { return data_ != nullptr; }
  bool ownsMemory() const { return owner_ != nullptr; }
  DType type() const { return type_; }
  const Layout &layout() const { return layout_; }
  Dims shape() const { return layout_.shape(); }
  size_t rank() const { return layout_.rank(); }
  int64_t size(size_t axis) const { return layout_.size(axis); }
  int64_t size() const { return layout_.size(); }
  /// The size of the last axis.
  int64_t channels() const { return rank() == 0 ? 1 : size(rank() - 1); }

  template <class T = std::byte>
  T *data() const {
    return reinterpret_cast<T *>(data_);
  }
  /// The elements of a dense tensor.
  template <class T>
  llvm::MutableArrayRef<T> values() const {
    return {data<T>(), static_cast<size_t>(size())};
  }
  std::string_view bytes() const {
    return {data<char>(), static_cast<size_t>(size() * bytesOf(type_))};
  }
  /// The elements in row-major order, converted.
  template <class T>
  std::vector<T> toVector() const {
    return cast(dtypeOf<T>()).template values<T>().vec();
  }

  /// The same memory through another layout, from `offset` elements on.
  Tensor view(Layout layout, int64_t offset = 0) const;
  Tensor slice(const Box &box, DimsRef steps = {}) const;
  /// `count` entries of one axis.
  Tensor slice(size_t axis, int64_t first, int64_t count) const;
  Tensor transpose(DimsRef order) const { return view(transposed(layout_, order)); }
  Tensor broadcast(DimsRef shape) const { return view(broadcasted(layout_, shape)); }

  /// These three copy only when they must.
  Tensor reshape(DimsRef shape) const;
  Tensor dense() const { return isDense(layout_) ? view(Layout::rowMajor(shape())) : clone(); }
  /// Dense. Conversions to integers saturate, and truncate fractions.
  Tensor cast(DType type) const;

  Tensor clone() const;
  /// Fills this view from `source`, which has its type and is broadcast to its shape.
  void assign(const Tensor &source) const;

private:
  DType type_ = DType::F32;
  Layout layout_;
  std::byte *data_ = nullptr;
  std::shared_ptr<void> owner_;
};

/// Copies elements of `width` bytes between two layouts of one shape, best coalesced together.
void copyElements(const std::byte *source, const Layout &from, std::byte *destination,
                  const Layout &to, int64_t width);

Tensor concatenate(llvm::ArrayRef<Tensor> parts, size_t axis);

} // namespace dx
