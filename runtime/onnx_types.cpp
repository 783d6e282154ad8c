#include "runtime/onnx_types.h"

#include "support/error.h"

#include <Eigen/Core>

namespace dx {

template <class Onnx, class Ours>
struct Types {};

/// Calls `visit(Types<the ONNX type, its nearest>{})`.
template <class Visit>
static decltype(auto) withOnnxType(int type, Visit visit) {
  switch (type) {
  case 1:
    return visit(Types<float, float>());
  case 2:
  case 9: // bool
    return visit(Types<uint8_t, uint8_t>());
  case 3:
    return visit(Types<int8_t, int8_t>());
  case 4:
    return visit(Types<uint16_t, int32_t>());
  case 5:
    return visit(Types<int16_t, int16_t>());
  case 6:
    return visit(Types<int32_t, int32_t>());
  case 7:
    return visit(Types<int64_t, int64_t>());
  case 10:
    return visit(Types<Eigen::half, float>());
  case 11:
    return visit(Types<double, float>());
  case 12:
    return visit(Types<uint32_t, int64_t>());
  case 13:
    return visit(Types<uint64_t, int64_t>());
  case 16:
    return visit(Types<Eigen::bfloat16, float>());
  default:
    throw Error(std::format("ONNX element type {} is not supported", type),
                "it is not a boolean, an integer of 8 to 64 bits or a float of 16 to 64 bits",
                "export the model with one of those types");
  }
}

bool hasDType(int type) {
  return llvm::is_contained({1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 12, 13, 16}, type);
}

int onnxTypeOf(DType type) { return std::array{2, 3, 5, 6, 7, 1, 9}.at(static_cast<size_t>(type)); }

DType dtypeOfOnnx(int type) {
  if (type == onnxTypeOf(DType::Bool))
    return DType::Bool;
  return withOnnxType(type,
                      []<class Onnx, class Ours>(Types<Onnx, Ours>) { return dtypeOf<Ours>(); });
}

int64_t onnxElementBytes(int type) {
  return withOnnxType(
      type, []<class Onnx, class Ours>(Types<Onnx, Ours>) { return int64_t{sizeof(Onnx)}; });
}

Tensor fromOnnxBytes(int type, DimsRef shape, std::string_view bytes) {
  auto expected = static_cast<double>(onnxElementBytes(type));
  for (int64_t size : shape)
    expected *= size < 0 ? std::numeric_limits<double>::quiet_NaN() : static_cast<double>(size);
  if (expected != static_cast<double>(bytes.size()))
    throw Error("its data does not match its shape",
                std::format("{} values cannot lie in {} bytes", shapeText(shape), bytes.size()),
                "export or copy the model again");
  Tensor result(dtypeOfOnnx(type), shape);
  withOnnxType(type, [&]<class Onnx, class Ours>(Types<Onnx, Ours>) {
    const char *next = bytes.data();
    for (Ours &value : result.values<Ours>()) {
      Onnx element;
      std::memcpy(static_cast<void *>(&element), next, sizeof element);
      next += sizeof element;
      value = static_cast<Ours>(element);
    }
  });
  return result;
}

std::string toOnnxBytes(int type, const Tensor &tensor) {
  Tensor source = tensor.cast(dtypeOfOnnx(type));
  std::string bytes(source.size() * onnxElementBytes(type), '\0');
  withOnnxType(type, [&]<class Onnx, class Ours>(Types<Onnx, Ours>) {
    llvm::transform(source.values<Ours>(), reinterpret_cast<Onnx *>(bytes.data()),
                    [](Ours value) { return static_cast<Onnx>(value); });
  });
  return bytes;
}

} // namespace dx
