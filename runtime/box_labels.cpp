#include "runtime/box_labels.h"

#include "runtime/box_formats.h"
#include "runtime/label_text.h"
#include "support/error.h"

namespace dx {
namespace {

namespace fs = std::filesystem;

/// For each file of the samples. Nothing where the labels do not mention it.
using Found = std::vector<std::optional<PhotoLabels>>;

/// A photo's labels lie in the same subfolder as the photo, or else at the top.
Found readYoloFolder(const Path &folder, const SampleFiles &samples, int64_t classes) {
  Found found;
  std::map<Path, Path> owners;
  for (const SampleFiles::File &file : samples.files()) {
    Path path = (folder / file.relative).replace_extension(".txt");
    if (!fs::exists(path.parent_path()))
      path = folder / path.filename();
    found.emplace_back();
    if (!fs::exists(fs::symlink_status(path)))
      continue;
    if (auto [other, added] = owners.emplace(path, file.relative); !added)
      throw Error(std::format("'{}' fits several photos", path.string()),
                  std::format("it could be for '{}' or '{}'", other->second.string(),
                              file.relative.string()),
                  "give the photos different stems, or the labels the same subfolders");
    std::string text = readLabelText(path);
    found.back() = concerning(path.string(), [&] { return parseYoloLabels(text, classes); });
  }
  return found;
}

Found match(const LabelsByName &labels, const SampleFiles &samples, bool withFolders) {
  std::multimap<std::string, const PhotoLabels *> byName;
  for (const auto &[given, photo] : labels) {
    std::string name = given;
    std::ranges::replace(name, '\\', '/');
    byName.emplace(withFolders ? Path(name).lexically_normal() : Path(name).filename(), &photo);
  }
  Found found;
  for (const std::string &name :
       matchNames(llvm::to_vector_of<std::string>(llvm::make_first_range(byName)), samples)) {
    if (!name.empty() && byName.count(name) > 1)
      throw Error(std::format("several of its names could mean the photo '{}'", name), "",
                  "name each photo in one way, by its path below --input");
    found.push_back(name.empty() ? std::nullopt : std::optional(*byName.find(name)->second));
  }
  return found;
}

Found match(const LabelsByName &labels, const SampleFiles &samples) {
  Found found = match(labels, samples, true);
  // Paths that fit no photo at all are those of another machine.
  return llvm::any_of(found, [](const auto &photo) { return photo.has_value(); })
             ? found
             : match(labels, samples, false);
}

} // namespace

std::vector<LabelledBox> PhotoLabels::inPixels(ImageSize photo) const {
  if (size && *size != photo)
    throw Error("the labels are for a photo of another size",
                std::format("they say {} x {}, and it is {} x {}", size->width, size->height,
                            photo.width, photo.height),
                "give the photo as it was labelled, neither resized nor turned");
  double x = normalised ? static_cast<double>(photo.width) : 1;
  double y = normalised ? static_cast<double>(photo.height) : 1;
  std::vector<LabelledBox> scaled = objects;
  for (auto &[box, label, crowd] : scaled)
    box = {box.left * x, box.top * y, box.right * x, box.bottom * y};
  return scaled;
}

BoxLabels readBoxLabels(const Path &path, const SampleFiles &samples, int64_t classes) {
  BoxLabels labels;
  bool isFolder = fs::is_directory(path);
  bool isCoco = !isFolder && llvm::StringRef(path.native()).ends_with_insensitive(".json");
  Found found;
  if (isFolder) {
    found = readYoloFolder(path, samples, classes);
  } else {
    std::string text = readLabelText(path);
    found = concerning(path.string(), [&] {
      return match(isCoco ? parseCoco(text, classes, labels.notes) : parseBoxTable(text, classes),
                   samples);
    });
  }

  std::vector<std::string> missing;
  int64_t objects = 0;
  for (auto [file, photo] : llvm::zip(samples.files(), found)) {
    if (!photo)
      missing.push_back(file.relative);
    labels.photos.push_back(photo.value_or(PhotoLabels()));
    objects += std::ranges::count(labels.photos.back().objects, false, &LabelledBox::crowd);
  }
  std::string gap = missing.empty()
                        ? ""
                        : std::format("there are no labels for {} of {} photos, such as '{}'",
                                      missing.size(), found.size(), missing[0]);
  if (objects == 0)
    throw Error(std::format("{}: no photo has a labelled object", path.string()), gap,
                "give these photos' labels: the folder with a STEM.txt for each, a COCO .json file "
                "or a table");
  // Only COCO lists the photos that have no objects.
  if (isCoco && !missing.empty())
    throw Error(std::format("{}: {}", path.string(), gap), "", "add them to 'images'");
  if (!missing.empty())
    labels.notes.push_back(gap + ", so those count as having no objects");
  return labels;
}

} // namespace dx
