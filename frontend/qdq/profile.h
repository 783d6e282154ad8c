#pragma once

#include <cstdint>

namespace dx {

/// What an exported model may hold. The last two are for compilers that take only opset 13, with
/// one scale for each 8-bit activation: uint8, or int8 with a zero point of 0.
enum class QdqProfile : uint8_t { Exact, Int8, Int8Symmetric };

} // namespace dx
