#include "driver/config.h"

#include "driver/config_ppu.h"
#include "quant/statistics.h"
#include "runtime/spelling.h"

namespace dx {
namespace {

using Names = std::vector<std::string>;

/// DX-COM's keys that have no effect here, each with the reason if there is more to say.
const std::map<std::string, std::string> &unusedKeys() {
  static const std::map<std::string, std::string> keys = {
      {"custom_loader",
       "no Python is run, so save its samples as .npy files for --calibration_data"},

      {"model_name", ""},
      {"model_type", ""},
      {"num_samples", "'calibration_num' sets the number of samples"},
      {"pre_optimize", "the program gives the model's own outputs"},
      {"qmaster", "the model is not trained further"},
      {"quantization_device", "calibration runs on the CPU"},
      {"train_batchsize", ""}};
  return keys;
}

std::string noteOn(const std::string &key) {
  Names known = keysOf(unusedKeys());
  std::string reason = unusedKeys().contains(key) ? unusedKeys().at(key)
                       : nearest(key, known)      ? suggestion(key, known)
                                                  : "";
  return std::format("the config's '{}' has no effect here{}{}", key, reason.empty() ? "" : ": ",
                     reason);
}

/// A key at the wrong depth was meant to have an effect.
void checkPlace(const std::string &path) {
  for (const char *key : {"dataset_path", "file_extensions", "preprocessings"})
    if (path == key)
      throw Error(std::format("'{}' is in the wrong place", key), "",
                  "move it into 'default_loader'");
  for (const std::string key : {"inputs", "calibration_method", "calibration_num", "ppu"})
    if (path == "default_loader." + key)
      throw Error(std::format("'{}' is in the wrong place", key), "",
                  "move it out of 'default_loader'");
}

void readLoader(Section loader, SampleFiles::Options &samples, Names &ignored) {
  samples.path = loader.take<std::string>("dataset_path", "a path in quotes").value_or("");
  samples.extensions =
      loader.take<Names>("file_extensions", R"(a list such as ["jpg"])").value_or(Names());
  if (ConfigJson steps = loader.takeJson("preprocessings"); !steps.is_null()) {
    samples.preprocessing = steps.dump();
    llvm::append_range(ignored, Preprocessing(samples.preprocessing).ignored());
  }
  llvm::append_range(ignored, loader.rest());
}

InputShapes readInputs(Section &top) {
  using Shapes = std::map<std::string, std::vector<int64_t>>;
  InputShapes inputs;
  for (const auto &[name, shape] :
       top.take<Shapes>("inputs", R"(shapes by name, such as {"x": [1, 3, 224, 224]})")
           .value_or(Shapes())) {
    if (llvm::any_of(shape, [](int64_t size) { return size < 1; }))
      top.refuse("inputs." + name, shape, "fixed sizes, from 1");
    inputs[name] = Dims(DimsRef(shape));
  }
  return inputs;
}

Config parse(const ConfigJson &json) {
  Section top(json, "");
  Config config{.inputs = readInputs(top), .json = json.dump()};
  if (auto method = top.take<std::string>("calibration_method", "minmax, ema or mse, in quotes"))
    config.setMethod(*method);
  config.samples.limit = top.count("calibration_num", config.samples.limit);
  // Configs spell it both ways.
  for (const char *key : {"enhanced_scheme", "enhanced_schema"}) {
    ConfigJson scheme = top.takeJson(key);
    config.enhanced |= !scheme.empty() && scheme != false;
  }
  Names ignored;
  if (ConfigJson loader = top.takeJson("default_loader"); !loader.is_null())
    readLoader({loader, "default_loader"}, config.samples, ignored);
  if (ConfigJson ppu = top.takeJson("ppu"); !ppu.is_null())
    config.ppu = readPpu({ppu, "ppu"}, ignored);
  llvm::append_range(ignored, top.rest());
  for (const std::string &key : ignored) {
    checkPlace(key);
    config.notes.push_back(noteOn(key));
  }
  return config;
}

} // namespace

Config Config::read(const Path &path) {
  auto file = readFile(path, "config");
  return concerning(path.string(), [&] { return parse(parseConfigFile(file->getBuffer())); });
}

Names Config::methods() {
  Names names = keysOf(rangeMethods());
  names.emplace_back("iqr");
  return names;
}

void Config::setMethod(const std::string &name) {
  if (!llvm::is_contained(methods(), name))
    throw Error(std::format("unknown calibration method '{}'", name), "",
                suggestion(name, methods()));
  method = rangeMethods().contains(name) ? name : "mse";
  if (method != name)
    notes.push_back(std::format("'mse' takes the place of '{}', and also clips outliers", name));
}

} // namespace dx
