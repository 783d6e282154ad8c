#include "driver/presets.h"

#include "driver/config_file.h"
#include "runtime/spelling.h"

#include "llvm/ADT/StringExtras.h"

namespace dx {
namespace {

/// The steps up to a rows x columns x channels image, as JSON with commas between.
using Preset = std::string (*)(int64_t height, int64_t width);

constexpr const char *kUnitRgb = R"({"convertColor": {"form": "BGR2RGB"}}, {"div": {"x": 255}})";

std::string imagenet(int64_t height, int64_t width) {
  // The crop keeps 7/8 of a side, as 224 does of 256.
  auto whole = [](int64_t side) { return (8 * side + 3) / 7; };
  return std::format(
      R"({{"resize": {{"mode": "torchvision", "size": [{}, {}], "interpolation": "BILINEAR"}}}},
         {{"centercrop": {{"width": {}, "height": {}}}}}, {},
         {{"normalize": {{"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}}}})",
      whole(height), whole(width), width, height, kUnitRgb);
}

std::string letterbox(int64_t height, int64_t width, const char *location) {
  return std::format(
      R"({{"resize": {{"mode": "pad", "size": [{}, {}], "pad_location": "{}",
                       "pad_value": [114, 114, 114]}}}})",
      height, width, location);
}

std::string yolo(int64_t height, int64_t width) {
  return letterbox(height, width, "edge") + "," + kUnitRgb;
}

std::string yolox(int64_t height, int64_t width) { return letterbox(height, width, "back"); }

const std::map<std::string, Preset> &presets() {
  static const std::map<std::string, Preset> table = {
      {"imagenet", imagenet}, {"yolo", yolo}, {"yolox", yolox}};
  return table;
}

/// The library's own layout would give each number a line.
std::string layOut(const ConfigJson &json, const std::string &indent) {
  if (!json.is_structured())
    return json.dump(-1, ' ', false, ConfigJson::error_handler_t::replace);
  std::vector<std::string> entries;
  for (const auto &entry : json.items())
    entries.push_back((json.is_object() ? layOut(entry.key(), "") + ": " : "") +
                      layOut(entry.value(), indent + "  "));
  std::string inside = llvm::join(entries, ", ");
  if (indent.empty() || inside.size() > 100)
    inside = std::format("\n{0}  {1}\n{0}", indent, llvm::join(entries, ",\n  " + indent));
  return json.is_object() ? "{" + inside + "}" : "[" + inside + "]";
}

} // namespace

bool isPreset(const std::string &name) { return presets().contains(name); }

std::string presetSteps(const std::string &name, llvm::ArrayRef<NamedShape> inputs) {
  Preset preset = choose(presets(), "preset", name);
  std::string summary = std::format("the preset '{}' does not fit the model", name);
  const char *fix = "write a config with its preprocessing, or give .npy or .npz samples";
  if (inputs.size() != 1)
    throw Error(summary, std::format("it has {} inputs", inputs.size()), fix);
  DimsRef shape = inputs[0].shape;
  bool batched = shape.size() == 4 && shape[0] == 1;
  DimsRef image = shape.drop_front(batched ? 1 : 0);
  if (image.size() != 3 || (image[0] != 3 && image[2] != 3))
    throw Error(summary,
                std::format("input '{}' is {}, and not one image with 3 channels", inputs[0].name,
                            shapeText(shape)),
                fix);
  std::string steps = image[0] == 3
                          ? preset(image[1], image[2]) + R"(, {"transpose": {"axis": [2, 0, 1]}})"
                          : preset(image[0], image[1]);
  if (batched)
    steps += R"(, {"expandDim": {"axis": 0}})";
  return ConfigJson::parse("[" + steps + "]").dump();
}

std::string configText(const Config &config) {
  ConfigJson json = ConfigJson::parse(config.json);
  for (const auto &[name, shape] : config.inputs)
    json["inputs"][name] = DimsRef(shape).vec();
  if (config.method)
    json["calibration_method"] = *config.method;
  json["calibration_num"] = config.samples.limit;
  json["default_loader"] = {{"dataset_path", config.samples.path.string()},
                            {"file_extensions", config.samples.extensions},
                            {"preprocessings", ConfigJson::parse(config.samples.preprocessing)}};
  return layOut(json, "") + "\n";
}

} // namespace dx
