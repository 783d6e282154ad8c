#pragma once

#include <string_view>

namespace dx {

/// An error that has these words is no fault of the user's files.
constexpr std::string_view kInternalFault = "a fault in dx_com";

inline bool isInternalFault(std::string_view message) {
  return message.find(kInternalFault) != std::string_view::npos;
}

} // namespace dx
