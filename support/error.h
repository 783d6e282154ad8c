#pragma once

#include <format>
#include <stdexcept>
#include <string>

namespace dx {

/// A failure that the user can act on: what went wrong, why, and what to do about it.
class Error : public std::runtime_error {
public:
  explicit Error(const std::string &summary, const std::string &cause = "",
                 const std::string &fix = "");

  /// The same error, said of `subject`, such as a file or a node.
  Error about(const std::string &subject) const;
};

/// Runs `body`, and says any Error from it of `subject`.
template <class Body>
decltype(auto) concerning(const std::string &subject, Body &&body) {
  try {
    return body();
  } catch (const Error &error) {
    throw error.about(subject);
  }
}

} // namespace dx
