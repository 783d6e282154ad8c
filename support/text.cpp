#include "support/text.h"

#include <format>

namespace dx {

std::string withCommas(int64_t number) {
  std::string digits = std::to_string(number);
  for (int64_t place = std::ssize(digits) - 3; place > (number < 0 ? 1 : 0); place -= 3)
    digits.insert(place, ",");
  return digits;
}

std::string counted(int64_t count, const char *noun) {
  return std::format("{} {}{}", withCommas(count), noun, count == 1 ? "" : "s");
}

std::string bytesText(int64_t bytes) {
  auto count = static_cast<double>(bytes);
  return bytes < 1 << 20 ? std::format("{:.1f} KiB", count / 0x1p10)
                         : std::format("{:.1f} MiB", count / 0x1p20);
}

std::string percentText(double share) { return std::format("{:.1f}%", 100 * share); }

} // namespace dx
