#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace dx {

/// Told how far a long task has come, by one thread at a time. It may be empty.
using Progress = std::function<void(std::string_view task, int64_t done, int64_t total)>;

} // namespace dx
