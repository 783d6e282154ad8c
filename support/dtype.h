#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>

namespace dx {

/// The values are stored in programs and in registers.
enum class DType : uint8_t { U8, I8, I16, I32, I64, F32, Bool };

/// Calls `visit(T{})` with the C++ type that holds `type`.
template <class Visit>
decltype(auto) withType(DType type, Visit &&visit) {
  switch (type) {
  case DType::I8:
    return visit(int8_t{});
  case DType::I16:
    return visit(int16_t{});
  case DType::I32:
    return visit(int32_t{});
  case DType::I64:
    return visit(int64_t{});
  case DType::F32:
    return visit(float{});
  default:
    return visit(uint8_t{});
  }
}

template <class T>
constexpr DType dtypeOf() {
  return std::is_same_v<T, float>     ? DType::F32
         : std::is_same_v<T, uint8_t> ? DType::U8
         : sizeof(T) == 1             ? DType::I8
         : sizeof(T) == 2             ? DType::I16
         : sizeof(T) == 4             ? DType::I32
                                      : DType::I64;
}

inline int64_t bytesOf(DType type) {
  return withType(type, [](auto zero) { return int64_t{sizeof zero}; });
}

inline std::string_view nameOf(DType type) {
  constexpr std::array names = {"u8", "i8", "i16", "i32", "i64", "f32", "bool"};
  return names.at(static_cast<size_t>(type));
}

/// The limits of an integer type.
inline int64_t lowestOf(DType type) {
  return type == DType::U8 || type == DType::Bool
             ? 0
             : std::numeric_limits<int64_t>::min() >> (64 - 8 * bytesOf(type));
}

inline int64_t highestOf(DType type) { return lowestOf(type) == 0 ? 255 : -(lowestOf(type) + 1); }

} // namespace dx
