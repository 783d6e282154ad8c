#include "frontend/qdq/rounding.h"

#include "support/error.h"

using dx::npu::Encoding;

namespace dx::qdq {

/// The zero point of the unsigned bytes that stand for symmetric signed ones.
static constexpr int kMiddle = 128;

bool Rounding::holds(const Encoding &encoding) const {
  if (profile_ == QdqProfile::Exact)
    return encoding.storage != DType::I32;
  return encoding.storage == DType::U8 && encoding.isUniform() &&
         (profile_ == QdqProfile::Int8 || encoding.zero(0) == kMiddle);
}

static Tensor shifted(const Tensor &bytes, int amount) {
  Tensor result = bytes.cast(DType::I16);
  for (int16_t &value : result.values<int16_t>())
    value += amount;
  return result;
}

std::optional<std::pair<Tensor, Encoding>> Rounding::held(const Tensor &stored,
                                                          const Encoding &encoding) const {
  if (holds(encoding))
    return {{stored, encoding}};
  if (encoding.storage != DType::U8 || !encoding.isUniform())
    return std::nullopt;
  // Such as the zeros that a recurrent layer starts from, which fit around any zero point.
  Tensor centred = shifted(stored, kMiddle - encoding.zero(0));
  auto [low, high] = std::ranges::minmax(centred.values<int16_t>());
  if (low < 0 || high > UINT8_MAX)
    return std::nullopt;
  return {{centred.cast(DType::U8), {DType::U8, encoding.scales, {kMiddle}}}};
}

static Error outsideProfile(const std::string &subject, const Encoding &encoding) {
  return Error("cannot export it within the QDQ profile",
               std::format("{} stored as {}, with {} and a zero point of {}", subject,
                           nameOf(encoding.storage),
                           encoding.isUniform() ? "one scale" : "a scale for each channel",
                           encoding.zero(0)),
               "leave out --qdq_profile, or start from a float model");
}

void Rounding::requireOperand(const Encoding &encoding) const {
  if (!holds(encoding))
    throw outsideProfile("its input is", encoding);
}

void Rounding::requireWeights(const Encoding &encoding) const {
  if ((profile_ != QdqProfile::Exact && encoding.storage != DType::I8) ||
      (profile_ == QdqProfile::Int8Symmetric && encoding.zero(0) != 0))
    throw outsideProfile("its weights are", encoding);
}

Tensor Rounding::inProfile(const Tensor &stored) const {
  if (profile_ != QdqProfile::Int8Symmetric || stored.type() != DType::U8)
    return stored;
  return shifted(stored, -kMiddle).cast(DType::I8);
}

std::vector<std::string> Rounding::withEncoding(const std::string &input, const Encoding &encoding,
                                                const std::string &prefix) {
  Dims shape = encoding.isUniform() ? Dims() : Dims{std::ssize(encoding.scales)};
  std::vector<float> scales(encoding.scales.begin(), encoding.scales.end());
  Tensor zeros = Tensor::of<int32_t>(encoding.zeros, shape).cast(encoding.storage);
  return {input, writer_.constant(Tensor::of<float>(scales, shape), prefix + "scale"),
          writer_.constant(inProfile(zeros), prefix + "zero_point")};
}

static std::vector<onnx::AttributeProto> axisOf(const Encoding &encoding, int64_t axis) {
  return encoding.isUniform() ? std::vector<onnx::AttributeProto>()
                              : std::vector{integer("axis", axis)};
}

std::string Rounding::pair(const std::string &input, const Encoding &encoding, int64_t axis) {
  std::vector<std::string> inputs = withEncoding(input, encoding, "");
  inputs[0] = writer_.node("QuantizeLinear", inputs, axisOf(encoding, axis));
  return writer_.node("DequantizeLinear", inputs, axisOf(encoding, axis));
}

std::string Rounding::inFloat(const std::string &input, const Encoding &encoding) {
  auto scaled = [&](const char *op, const std::string &tensor) {
    return encoding.isWhole() ? tensor
                              : writer_.node(op, {tensor, writer_.scalar(encoding.scale(0))});
  };
  std::string result = scaled("Mul", writer_.node("Round", {scaled("Div", input)}));
  if (encoding.storage == DType::I32)
    return result;
  auto [low, high] = encoding.range();
  return writer_.node("Clip", {result, writer_.scalar(low), writer_.scalar(high)});
}

std::string Rounding::constant(const Tensor &stored, const Encoding &encoding, int64_t axis,
                               llvm::StringRef role) {
  return writer_.node(
      "DequantizeLinear",
      withEncoding(writer_.constant(inProfile(stored), role), encoding, role.str() + "_"),
      axisOf(encoding, axis));
}

} // namespace dx::qdq
