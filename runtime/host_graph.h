#pragma once

#include "runtime/onnx_session.h"
#include "targets/program.pb.h"

namespace dx {

/// The nodes between two phases of the NPU, ready to run. Threads may share it.
class HostGraph {
public:
  explicit HostGraph(const proto::HostGraph &graph);

  /// A tensor for each of its outputs, from one for each of its inputs.
  std::vector<Tensor> run(llvm::ArrayRef<Tensor> inputs) const;

private:
  /// Names it in errors.
  std::string subject_;
  OnnxSession session_;
  std::vector<std::string> inputs_;
  std::vector<std::string> outputs_;
};

} // namespace dx
