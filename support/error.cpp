#include "support/error.h"

namespace dx {

static std::string line(const char *label, const std::string &text) {
  return text.empty() ? "" : std::format("\n  {}: {}", label, text);
}

Error::Error(const std::string &summary, const std::string &cause, const std::string &fix)
    : std::runtime_error(summary + line("cause", cause) + line("fix", fix)) {}

Error Error::about(const std::string &subject) const { return Error(subject + ": " + what()); }

} // namespace dx
