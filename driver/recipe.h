#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

namespace dx {

/// How a model is quantized. docs/quantization.md describes each choice.
struct Recipe {
  enum class Precision : uint8_t { Int8, Auto, Int16 };
  /// The limits of other hardware to stay within.
  enum class Profile : uint8_t { None, Int8, Int8Symmetric };
  enum class Method : uint8_t { Ranges, Channels, Rounding, Bias };

  /// By the names that users give them.
  static const std::map<std::string, Precision> &precisions();
  static const std::map<std::string, Profile> &profiles();
  static const std::map<std::string, Method> &methods();

  /// With none it is Auto at level 1. A profile makes it Int8.
  std::optional<Precision> precision;
  /// The cycles that Auto may add, in percent.
  double budget = 10;
  Profile profile = Profile::None;
  std::set<Method> skipped;

  bool uses(Method method) const { return !skipped.contains(method); }
};

template <class Choice>
std::string nameIn(const std::map<std::string, Choice> &choices, Choice choice) {
  for (const auto &[name, other] : choices)
    if (other == choice)
      return name;
  return "";
}

/// Nothing for a name that this version lacks.
template <class Choice>
std::optional<Choice> choiceIn(const std::map<std::string, Choice> &choices,
                               const std::string &name) {
  auto found = choices.find(name);
  return found == choices.end() ? std::nullopt : std::optional(found->second);
}

} // namespace dx
