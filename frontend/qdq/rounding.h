#pragma once

#include "dialects/npu/types.h"
#include "frontend/qdq/profile.h"
#include "frontend/qdq/writer.h"

namespace dx::qdq {

/// Spells encodings, as far as a profile has them. `axis` is that of the channels in ONNX's tensor.
class Rounding {
public:
  Rounding(Writer &writer, QdqProfile profile) : writer_(writer), profile_(profile) {}

  /// Whether the profile has QuantizeLinear for such an activation.
  bool holds(const npu::Encoding &encoding) const;
  /// A constant with the same real values, in an encoding that the profile holds, if there is one.
  std::optional<std::pair<Tensor, npu::Encoding>> held(const Tensor &stored,
                                                       const npu::Encoding &encoding) const;
  /// Throws unless a product may have such an operand, or such weights.
  void requireOperand(const npu::Encoding &encoding) const;
  void requireWeights(const npu::Encoding &encoding) const;

  /// QuantizeLinear and DequantizeLinear, for an encoding that the profile holds.
  std::string pair(const std::string &input, const npu::Encoding &encoding, int64_t axis = 0);
  /// The same in float ops, for any uniform encoding.
  std::string inFloat(const std::string &input, const npu::Encoding &encoding);
  /// The real values of constant integers.
  std::string constant(const Tensor &stored, const npu::Encoding &encoding, int64_t axis,
                       llvm::StringRef role = "constant");

private:
  /// The inputs of either op: these, then the scales and the zero points.
  std::vector<std::string> withEncoding(const std::string &input, const npu::Encoding &encoding,
                                        const std::string &prefix);
  /// The integers in the type that the profile has for them.
  Tensor inProfile(const Tensor &stored) const;

  Writer &writer_;
  QdqProfile profile_;
};

} // namespace dx::qdq
