#include "runtime/spelling.h"

#include "llvm/ADT/StringExtras.h"

namespace dx {

std::optional<std::string> nearest(const std::string &word, llvm::ArrayRef<std::string> choices) {
  if (choices.empty())
    return std::nullopt;
  auto distance = [&](llvm::StringRef choice) { return choice.edit_distance_insensitive(word); };
  llvm::StringRef best = *std::ranges::min_element(choices, {}, distance);
  // Short words are all near each other, so they must start alike too.
  bool near = word.size() < 4
                  ? distance(best) <= 1 && best.starts_with_insensitive(word.substr(0, 1))
                  : distance(best) <= (word.size() < 12 ? 2 : 3);
  return near ? std::optional(best.str()) : std::nullopt;
}

std::string suggestion(const std::string &word, llvm::ArrayRef<std::string> choices,
                       const std::string &otherwise) {
  if (std::optional<std::string> meant = nearest(word, choices))
    return std::format("did you mean '{}'?", *meant);
  return otherwise.empty() ? "choose from " + llvm::join(choices, ", ") : otherwise;
}

} // namespace dx
