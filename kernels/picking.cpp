#include "kernels/picking.h"

namespace dx::kernels {

void select(const Tensor &condition, const Tensor &a, const Tensor &b, const Tensor &output) {
  Dims shape = output.shape();
  Tensor holds = condition.broadcast(shape).cast(DType::Bool);
  Tensor first = a.broadcast(shape).dense();
  Tensor result = b.broadcast(shape).clone();
  withType(output.type(), [&]<class T>(T) {
    const uint8_t *__restrict flags = holds.data<uint8_t>();
    const T *__restrict chosen = first.data<T>();
    T *__restrict values = result.data<T>();
    for (int64_t i = 0, count = result.size(); i < count; ++i) {
      T value = chosen[i];
      values[i] = flags[i] != 0 ? value : values[i];
    }
  });
  output.assign(result);
}

/// Calls `visit(from, to)` with the first element of each matrix in the two tensors' last axes.
template <class T, class Visit>
static void forEachMatrix(const Tensor &input, const Tensor &output, Visit visit) {
  Dims shape = output.shape();
  Dims index(shape.size() - 2, 0);
  do
    visit(input.data<T>() + input.layout().offsetOf(index),
          output.data<T>() + output.layout().offsetOf(index));
  while (nextIndex(index, shape));
}

static int64_t rowsOf(const Tensor &tensor) { return tensor.size(tensor.rank() - 2); }
static int64_t pitchOf(const Tensor &tensor) { return tensor.layout().stride(tensor.rank() - 2); }

void gather(const Tensor &table, const Tensor &indices, const Tensor &output) {
  std::vector<int64_t> offsets = indices.toVector<int64_t>();
  for (int64_t &offset : offsets)
    offset = std::clamp<int64_t>(offset, 0, rowsOf(table) - 1) * pitchOf(table);
  withType(table.type(), [&, pitch = pitchOf(output), width = table.channels()]<class T>(T) {
    forEachMatrix<T>(table, output, [&](const T *from, T *to) {
      for (int64_t offset : offsets)
        std::copy_n(from + offset, width, std::exchange(to, to + pitch));
    });
  });
}

void keepRows(const Tensor &input, int64_t threshold, const Tensor &output) {
  output.assign(Tensor::filled(output.type(), {}, 0));
  int64_t width = input.channels();
  withType(input.type(), [&]<class T>(T) {
    forEachMatrix<T>(input, output, [&](const T *from, T *to) {
      int64_t count = 0;
      for (int64_t row = 0; row < rowsOf(input); ++row, from += pitchOf(input))
        if (static_cast<double>(from[width - 1]) >= static_cast<double>(threshold))
          std::copy_n(from, width, to + ++count * pitchOf(output));
      *to = static_cast<T>(count);
    });
  });
}

Tensor argMax(const Tensor &input, DimsRef shape) {
  Dims order = identityOrder(shape.size());
  std::ranges::stable_partition(order, [&](int64_t axis) { return shape[axis] > 1; });
  Tensor rows = input.transpose(order).dense();
  Tensor positions(DType::I32, shape);
  int64_t length = rows.size() / positions.size();
  withType(input.type(), [&]<class T>(T) {
    const T *row = rows.data<T>();
    for (int32_t &position : positions.values<int32_t>()) {
      position = static_cast<int32_t>(std::max_element(row, row + length) - row);
      row += length;
    }
  });
  return positions;
}

} // namespace dx::kernels
