#pragma once

#include "support/files.h"
#include "support/npy.h"

namespace dx {

/// ONNX Runtime on one model: a host graph, a node to fold, or the float reference. It uses only
/// its caller's thread, and threads may share it.
class OnnxSession {
public:
  /// `model` is a serialized ModelProto, whose external data lies in `folder`.
  OnnxSession(std::string_view model, const Path &folder);

  /// Inputs are converted to the model's types. Real outputs come as f32.
  std::vector<Tensor> run(llvm::ArrayRef<NamedTensor> inputs,
                          llvm::ArrayRef<std::string> outputs) const;

  /// What ONNX Runtime infers of an output.
  struct Inferred {
    /// 0 if it is no tensor.
    int type = 0;
    /// Absent if any size is open.
    std::optional<Dims> shape;
  };
  std::vector<Inferred> inferOutputs() const;

private:
  struct State;
  std::shared_ptr<State> state_;
};

} // namespace dx
