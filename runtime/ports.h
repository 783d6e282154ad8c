// The host's conversions between a model's own tensors and their stored form.
#pragma once

#include "support/tensor.h"
#include "targets/program.pb.h"

namespace dx {

using Ports = google::protobuf::RepeatedPtrField<proto::Port>;

inline Dims portShape(const proto::Port &port) {
  return {port.shape().begin(), port.shape().end()};
}
inline DType storageOf(const proto::Port &port) { return static_cast<DType>(port.storage()); }
inline DType typeOf(const proto::Port &port) {
  return port.has_type() ? static_cast<DType>(port.type()) : DType::F32;
}
inline bool hasOpenShape(const proto::Port &port) { return llvm::is_contained(port.shape(), -1); }
Dims storedShapeOf(const proto::Port &port);

/// Throws unless the port describes a tensor that can be converted.
void checkPort(const proto::Port &port);

/// Converts `value`, in the port's shape and any type, into the dense tensor `stored`. Reals
/// saturate. Integers must fit, or this throws.
void store(const proto::Port &port, const Tensor &value, const Tensor &stored);

/// A copy of `stored` as the model gives it.
Tensor load(const proto::Port &port, const Tensor &stored);

} // namespace dx
