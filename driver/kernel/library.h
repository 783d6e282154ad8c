// The kernels that a user gives for a model's ops.
#pragma once

#include "support/tensor.h"

#include <functional>
#include <map>

namespace dx {

class KernelBuilder;
struct KernelView;

/// Each function also gets the ONNX node's attributes, as JSON.
struct Kernel {
  /// Of its inputs and its result: 8 or 16.
  int bits = 8;
  /// What it computes, in floats. Threads may call it at once.
  std::function<Tensor(llvm::ArrayRef<Tensor> inputs, const std::string &attributes)> reference;
  /// Builds its commands. The builder has the inputs, and `output` is still to be added.
  std::function<void(KernelBuilder &builder, llvm::ArrayRef<KernelView> inputs,
                     const KernelView &output, const std::string &attributes)>
      trace;
};

/// By op: "Softmax", or with a domain "com.example.Attention".
using Kernels = std::map<std::string, Kernel>;

} // namespace dx
