// Float products whose every bit is the same on every CPU of one architecture. oneDNN orders its
// sums by the instruction set and the caches that it finds, and fuses multiply-adds where it can.
#pragma once

#include "support/tensor.h"
#include "support/window.h"

namespace dx::kernels::real {

/// Until the end of the scope, new Convolutions and matmul() use this file, on every thread.
class PortableProducts {
public:
  PortableProducts();
  ~PortableProducts();
  PortableProducts(const PortableProducts &) = delete;
  PortableProducts &operator=(const PortableProducts &) = delete;

  static bool isOn();
};

struct PortableConvolution {
  /// Dense: outputs x rows x columns x inputs of a group.
  Tensor weights;
  int64_t groups;
  Window window;

  void run(const Tensor &input, const Tensor &output) const;
};

void portableMatmul(const Tensor &a, const Tensor &b, const Tensor &output);

} // namespace dx::kernels::real
