// A config as JSON: how it is read from the files that people have, and how its keys are taken.
#pragma once

#include "support/error.h"

#include <nlohmann/json.hpp>

#include <optional>

namespace dx {

using ConfigJson = nlohmann::ordered_json;

/// Takes UTF-8 and UTF-16, with a byte order mark, comments and trailing commas.
ConfigJson parseConfigFile(std::string_view bytes);

/// A JSON object whose keys are taken one by one, so that those left over can be reported.
class Section {
public:
  /// `path` is where it lies in the file, such as "ppu.layer", or empty for the whole.
  Section(ConfigJson object, std::string path);

  /// `expected` says what the value should be, if it is not.
  template <class T>
  std::optional<T> take(const std::string &key, const char *expected) {
    ConfigJson value = takeJson(key);
    if (value.is_null())
      return std::nullopt;
    try {
      T result = value.get<T>();
      // The library would turn 2.5 and true into whole numbers.
      if (nlohmann::json(result) != nlohmann::json(value))
        refuse(key, value, expected);
      return result;
    } catch (const ConfigJson::exception &) {
      refuse(key, value, expected);
    }
  }

  template <class T>
  T require(const std::string &key, const char *expected) {
    if (std::optional<T> value = take<T>(key, expected))
      return *value;
    refuse(key, nullptr, expected);
  }

  /// A whole number from 1. Without `otherwise`, it is required.
  int64_t count(const std::string &key, std::optional<int64_t> otherwise = std::nullopt);

  /// Null if it is absent.
  ConfigJson takeJson(const std::string &key);

  /// The paths of the keys that are left. One that is nearly a key that was asked for is refused,
  /// as a mistake that changes results.
  std::vector<std::string> rest() const;

  /// Throws for a value that is wrong, or that is null because the key is missing.
  [[noreturn]] void refuse(const std::string &key, const ConfigJson &value,
                           const std::string &expected) const;

private:
  std::string pathOf(const std::string &key) const;
  void checkSpelling(const std::vector<std::string> &keys) const;

  ConfigJson object_;
  std::string path_;
  std::vector<std::string> asked_;
};

} // namespace dx
