#include "driver/config_file.h"

#include "runtime/spelling.h"
#include "support/limits.h"
#include "support/text.h"

#include "llvm/ADT/StringExtras.h"

namespace dx {

/// The length of the string or the comment that `text` starts with, or else 1.
static size_t tokenLength(llvm::StringRef text) {
  if (text.starts_with("//"))
    return std::min(text.find_first_of("\r\n"), text.size());
  if (text.starts_with("/*"))
    return std::min(text.find("*/", 2), text.size()) + 2;
  if (text[0] != '"')
    return 1;
  size_t end = 1;
  while (end < text.size() && text[end] != '"')
    end += text[end] == '\\' ? 2 : 1;
  return end + 1;
}

/// Spaces take their place, so that the parser's lines and columns are still the file's.
static void blankTrailingCommas(std::string &text) {
  char *last = nullptr;
  for (size_t i = 0; i < text.size(); i += tokenLength(llvm::StringRef(text).substr(i))) {
    if ((text[i] == '}' || text[i] == ']') && last && *last == ',')
      *last = ' ';
    if (text[i] != '/' && !llvm::isSpace(text[i]))
      last = &text[i];
  }
}

namespace {

/// Refuses what the parser would take: nesting that would overflow the stack, and a key with two
/// values.
class StructureCheck {
public:
  bool operator()(int depth, ConfigJson::parse_event_t event, const ConfigJson &parsed) {
    using Event = ConfigJson::parse_event_t;
    if (depth > kMostConfigDepth)
      throw Error("the config is nested too deeply",
                  std::format("the limit is {} levels", kMostConfigDepth),
                  "follow the examples in docs/config.md");
    levels_.resize(depth + 1);
    Level &level = levels_[depth];
    if (event == Event::key)
      level.key = parsed.get<std::string>();
    else if (level.key && event != Event::object_start && event != Event::array_start &&
             level.values.try_emplace(*level.key, parsed).first->second != parsed)
      throw Error(std::format("the config gives '{}' two values", *level.key), "",
                  "keep one of them");
    return true;
  }

private:
  struct Level {
    /// Absent in a list.
    std::optional<std::string> key;
    std::map<std::string, ConfigJson> values;
  };
  std::vector<Level> levels_;
};

} // namespace

ConfigJson parseConfigFile(std::string_view bytes) {
  std::string text = decodeText(bytes);
  blankTrailingCommas(text);
  try {
    return ConfigJson::parse(text, StructureCheck(), /*allow_exceptions=*/true,
                             /*ignore_comments=*/true);
  } catch (const ConfigJson::exception &error) {
    // The library's message starts with its code.
    throw Error("the config is not valid JSON", std::strchr(error.what(), ' ') + 1,
                "correct it there, and save it as UTF-8");
  }
}

Section::Section(ConfigJson object, std::string path)
    : object_(std::move(object)), path_(std::move(path)) {
  if (!object_.is_object())
    throw Error(
        std::format("{} is not a JSON object", path_.empty() ? "the config" : "'" + path_ + "'"),
        "", "follow the examples in docs/config.md");
}

std::string Section::pathOf(const std::string &key) const {
  return path_.empty() ? key : path_ + "." + key;
}

ConfigJson Section::takeJson(const std::string &key) {
  asked_.push_back(key);
  ConfigJson value = object_.value(key, ConfigJson());
  object_.erase(key);
  return value;
}

int64_t Section::count(const std::string &key, std::optional<int64_t> otherwise) {
  const char *expected = "a whole number from 1";
  int64_t value = otherwise ? take<int64_t>(key, expected).value_or(*otherwise)
                            : require<int64_t>(key, expected);
  if (value < 1)
    refuse(key, value, expected);
  return value;
}

void Section::refuse(const std::string &key, const ConfigJson &value,
                     const std::string &expected) const {
  if (!value.is_null())
    throw Error(std::format("'{}' has a wrong value", pathOf(key)), "it is " + value.dump(),
                "give " + expected);
  checkSpelling({key});
  throw Error(std::format("'{}' is missing", pathOf(key)), "", "give " + expected);
}

void Section::checkSpelling(const std::vector<std::string> &keys) const {
  for (const auto &entry : object_.items())
    if (nearest(entry.key(), keys))
      throw Error(std::format("unknown key '{}'", pathOf(entry.key())), "",
                  suggestion(entry.key(), keys));
}

std::vector<std::string> Section::rest() const {
  checkSpelling(asked_);
  std::vector<std::string> paths;
  for (const auto &entry : object_.items())
    paths.push_back(pathOf(entry.key()));
  return paths;
}

} // namespace dx
