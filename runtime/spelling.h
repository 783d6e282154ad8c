// Help for a name that a user got wrong.
#pragma once

#include "support/error.h"

#include "llvm/ADT/ArrayRef.h"

#include <map>
#include <optional>
#include <vector>

namespace dx {

/// The choice that `word` is likely a misspelling of.
std::optional<std::string> nearest(const std::string &word, llvm::ArrayRef<std::string> choices);

/// "did you mean ...?" if a choice is near `word`. If none is, `otherwise` or else the choices.
std::string suggestion(const std::string &word, llvm::ArrayRef<std::string> choices,
                       const std::string &otherwise = "");

template <class T>
std::vector<std::string> keysOf(const std::map<std::string, T> &choices) {
  std::vector<std::string> keys;
  keys.reserve(choices.size());
  for (const auto &[key, value] : choices)
    keys.push_back(key);
  return keys;
}

/// What `word` stands for. `what` names it in the error, such as "mode".
template <class T>
T choose(const std::map<std::string, T> &choices, const char *what, const std::string &word) {
  if (auto found = choices.find(word); found != choices.end())
    return found->second;
  throw Error(std::format("unknown {} '{}'", what, word), "", suggestion(word, keysOf(choices)));
}

} // namespace dx
