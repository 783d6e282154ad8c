// Text as people write it, and figures as they read them.
#pragma once

#include <cstdint>
#include <string>

namespace dx {

/// A text file as UTF-8 with no byte order mark, and with LF in its line ends. Windows PowerShell
/// writes UTF-16. Throws if it starts so, and does not go on so.
std::string decodeText(std::string_view bytes);

/// Such as "1,200".
std::string withCommas(int64_t number);
/// Such as "1,200 cycles".
std::string counted(int64_t count, const char *noun);
/// Such as "3.5 MiB".
std::string bytesText(int64_t bytes);
/// Such as "12.5%" for 0.125.
std::string percentText(double share);

} // namespace dx
