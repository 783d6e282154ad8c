#include "runtime/box_formats.h"
#include "support/error.h"

#include <nlohmann/json.hpp>

namespace dx {
namespace {

using Json = nlohmann::json;

/// The class of each category's id.
std::map<int64_t, int64_t> classesOf(const Json &categories, int64_t classes,
                                     std::vector<std::string> &notes) {
  std::map<int64_t, int64_t> byId;
  for (const Json &category : categories)
    byId[category.at("id").get<int64_t>()] = 0;
  std::string counts =
      std::format("the labels have {} categories, and the model {} classes", byId.size(), classes);
  if (std::ssize(byId) > classes)
    throw Error(counts, "categories become classes in the order of their ids",
                "list the model's own categories and no others");
  if (std::ssize(byId) < classes)
    notes.push_back(counts + ", so they are taken for its first classes");
  for (auto [index, entry] : llvm::enumerate(byId))
    entry.second = static_cast<int64_t>(index);
  return byId;
}

LabelledBox objectOf(const Json &annotation, const std::map<int64_t, int64_t> &classes) {
  auto label = classes.find(annotation.at("category_id").get<int64_t>());
  if (label == classes.end())
    throw Error(
        std::format("an annotation has the category_id {}", annotation["category_id"].dump()),
        "no category has that id", "add it to 'categories'");
  auto box = annotation.at("bbox").get<std::vector<double>>();
  if (box.size() != 4 || box[2] < 0 || box[3] < 0)
    throw Error(std::format("an annotation has the bbox {}", annotation["bbox"].dump()), "",
                "write [left, top, width, height] in pixels");
  // It is 0 or 1, or a boolean.
  bool crowd = annotation.value("iscrowd", 0) != 0;
  return {{box[0], box[1], box[0] + box[2], box[1] + box[3]}, label->second, crowd};
}

LabelsByName labelsOf(const Json &file, const std::map<int64_t, int64_t> &classes) {
  LabelsByName labels;
  // Ids are numbers or strings.
  std::map<Json, PhotoLabels *> byId;
  for (const Json &image : file.at("images")) {
    auto [entry, added] = labels.try_emplace(image.at("file_name").get<std::string>());
    if (!added || !byId.emplace(image.at("id"), &entry->second).second)
      throw Error(std::format("the name or the id of '{}' is in 'images' twice", entry->first), "",
                  "list each photo once, with an id of its own");
    if (ImageSize size{image.value("width", 0), image.value("height", 0)}; size != ImageSize())
      entry->second.size = size;
  }
  for (const Json &annotation : file.at("annotations")) {
    auto photo = byId.find(annotation.at("image_id"));
    // A file that was cut down to some photos often keeps the annotations of all.
    if (photo != byId.end())
      photo->second->objects.push_back(objectOf(annotation, classes));
  }
  return labels;
}

} // namespace

LabelsByName parseCoco(llvm::StringRef text, int64_t classes, std::vector<std::string> &notes) {
  try {
    Json file = Json::parse(text.begin(), text.end());
    return labelsOf(file, classesOf(file.at("categories"), classes, notes));
  } catch (const Json::exception &error) {
    throw Error("it is not a COCO file of object instances", std::strchr(error.what(), ' ') + 1,
                "give a JSON object with 'images', 'annotations' and 'categories'");
  }
}

} // namespace dx
