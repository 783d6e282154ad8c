#pragma once

#include "dialects/npu/types.h"
#include "runtime/samples.h"

namespace dx {

/// The samples of a pass: those that the driver gives it, or else the files that its option names.
class PassSamples {
public:
  PassSamples(const Samples *given, const std::string &path, mlir::func::FuncOp function)
      : given_(given) {
    if (!given)
      files_.emplace(SampleFiles::Options{path}, npu::inputPorts(function));
  }

  const Samples &operator*() const { return files_ ? *files_ : *given_; }

private:
  const Samples *given_;
  std::optional<SampleFiles> files_;
};

} // namespace dx
