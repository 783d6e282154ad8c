#include "support/text.h"

#include "support/error.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/Support/ConvertUTF.h"

namespace dx {

std::string decodeText(std::string_view bytes) {
  llvm::ArrayRef<char> units(bytes.data(), bytes.size());
  std::string text;
  if (!llvm::hasUTF16ByteOrderMark(units) && (bytes.size() < 2 || bytes[1] != '\0'))
    text = bytes.substr(bytes.starts_with("\xEF\xBB\xBF") ? 3 : 0);
  else if (!llvm::convertUTF16ToUTF8String(units, text))
    throw Error("it is not valid text", "it starts as UTF-16, and does not go on so",
                "save it as UTF-8");
  if (text.find('\n') == std::string::npos)
    std::ranges::replace(text, '\r', '\n');
  return text;
}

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
