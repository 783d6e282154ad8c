#include "driver/config.h"

#include "quant/statistics.h"
#include "support/error.h"

#include <nlohmann/json.hpp>

namespace dx {
namespace {

using Json = nlohmann::json;

/// The library's message, without its code.
std::string messageOf(const Json::exception &error) { return std::strchr(error.what(), ' ') + 1; }

/// A JSON object whose keys are taken one by one, so that those left over can be reported.
class Section {
public:
  explicit Section(Json object) : object_(std::move(object)) {}

  /// `expected` says what the value should be, if it is not.
  template <class T>
  std::optional<T> take(const std::string &key, const char *expected) {
    Json value = object_.value(key, Json());
    object_.erase(key);
    try {
      return value.is_null() ? std::nullopt : std::optional(value.get<T>());
    } catch (const Json::exception &error) {
      throw Error(std::format("'{}' has the wrong type", key), messageOf(error),
                  std::format("give {}", expected));
    }
  }

  /// The keys that are left. One that is nearly a `known` key is a mistake that changes results.
  std::vector<std::string> rest(llvm::ArrayRef<llvm::StringRef> known) const {
    std::vector<std::string> keys;
    for (const auto &entry : object_.items()) {
      for (llvm::StringRef key : known)
        if (key.edit_distance_insensitive(entry.key()) <= key.size() / 5)
          throw Error(std::format("unknown key '{}'", entry.key()), "",
                      std::format("did you mean '{}'?", key.str()));
      keys.push_back(entry.key());
    }
    return keys;
  }

private:
  Json object_;
};

void readLoader(Section loader, Config &config) {
  config.samples.path = loader.take<std::string>("dataset_path", "a path in quotes").value_or("");
  if (auto extensions =
          loader.take<std::vector<std::string>>("file_extensions", R"(a list such as ["jpg"])"))
    config.samples.extensions = *extensions;
  if (auto steps = loader.take<Json::array_t>("preprocessings", "a list of steps")) {
    config.samples.preprocessing = Json(*steps).dump();
    // Fail now on a step that is wrong, and name this file.
    Preprocessing checked(config.samples.preprocessing);
  }
  llvm::append_range(config.ignored,
                     loader.rest({"dataset_path", "file_extensions", "preprocessings"}));
}

Config parse(std::string_view text) {
  Json json;
  try {
    json = Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception &error) {
    throw Error("the config is not valid JSON", messageOf(error),
                "correct it there, and save it as UTF-8");
  }
  if (!json.is_object())
    throw Error("the config is not a JSON object", "", "follow the example in docs/config.md");

  Section top(json);
  Config config;
  using Shapes = std::map<std::string, std::vector<int64_t>>;
  for (const auto &[name, shape] :
       top.take<Shapes>("inputs", R"(shapes by name, such as {"x": [1, 3, 224, 224]})")
           .value_or(Shapes()))
    config.inputs[name] = Dims(DimsRef(shape));
  config.method = top.take<std::string>("calibration_method", "minmax, ema or mse, in quotes");
  if (config.method)
    parseRangeMethod(*config.method);
  config.samples.limit =
      top.take<int64_t>("calibration_num", "a number").value_or(config.samples.limit);
  if (config.samples.limit < 1)
    throw Error(std::format("'calibration_num' is {}", config.samples.limit), "",
                "use at least one sample");
  if (auto loader = top.take<Json::object_t>("default_loader", "an object"))
    readLoader(Section(*loader), config);
  if (top.take<Json::object_t>("ppu", "an object"))
    throw Error("'ppu' is not supported", "", "remove it to get the model's own outputs");
  llvm::append_range(config.ignored, top.rest({"inputs", "calibration_method", "calibration_num",
                                               "default_loader"}));
  return config;
}

} // namespace

Config Config::read(const Path &path) {
  auto file = readFile(path, "config");
  return concerning(path.string(), [&] { return parse(file->getBuffer()); });
}

} // namespace dx
