#include "driver/cli/libm.h"

#include "support/error.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace dx::cli {

/// The names with a suffix are those of glibc before 2.33.
static constexpr const char *kWithoutFma = "glibc.cpu.hwcaps=-FMA,-FMA4,-FMA_Usable,-FMA4_Usable";

void restartWithPortableLibm(const std::string &command, const std::vector<std::string> &words) {
  const char *given = std::getenv("GLIBC_TUNABLES");
  if (given && std::string_view(given).ends_with(kWithoutFma))
    return;
  // Of two settings, the last counts.
  std::string tunables = given ? std::format("{}:{}", given, kWithoutFma) : kWithoutFma;
  std::vector<const char *> arguments = {"dx_com", command.c_str()};
  for (const std::string &word : words)
    arguments.push_back(word.c_str());
  arguments.push_back(nullptr);
  if (setenv("GLIBC_TUNABLES", tunables.c_str(), /*replace=*/1) == 0)
    execv("/proc/self/exe", const_cast<char *const *>(arguments.data()));
  throw Error("cannot restart for --float64_calibration", std::strerror(errno),
              std::format("set GLIBC_TUNABLES={} in the environment", kWithoutFma));
}

} // namespace dx::cli
