#include "runtime/labels.h"

#include "support/error.h"

#include "llvm/ADT/StringExtras.h"

#include <cmath>

namespace dx {

static std::vector<int64_t> labelsFromArray(const Path &path, int64_t count) {
  Tensor labels = readNpy(path).read();
  if (labels.size() != count)
    throw Error(std::format("{}: the labels do not match the samples", path.string()),
                std::format("their shape is {}, for {} samples", shapeText(labels.shape()), count),
                "save one class number for each sample");
  if (!llvm::all_of(labels.toVector<float>(),
                    [](float label) { return label == std::floor(label); }))
    throw Error(std::format("{}: the labels are not whole numbers", path.string()), "",
                "save one class number for each sample");
  return labels.toVector<int64_t>();
}

/// A name and a class, with a tab, comma, semicolon or spaces between, perhaps in quotes.
static std::optional<std::pair<std::string, int64_t>> parseEntry(llvm::StringRef line) {
  constexpr llvm::StringLiteral padding = " \t,;\"";
  line = line.trim(padding);
  size_t split = line.find_last_of(padding);
  double label = 0;
  if (split == llvm::StringRef::npos || line.substr(split + 1).getAsDouble(label) ||
      label != std::floor(label) || std::abs(label) > 0x1p31)
    return std::nullopt;
  return {{Path(line.take_front(split).rtrim(padding).str()).lexically_normal(),
           static_cast<int64_t>(label)}};
}

static std::map<std::string, int64_t> parseLabels(llvm::StringRef text) {
  text.consume_front("\xEF\xBB\xBF");
  std::map<std::string, int64_t> labels;
  int number = 0;
  for (llvm::StringRef line : llvm::split(text, text.detectEOL().back())) {
    ++number;
    line = line.trim(" \t\r,;");
    auto entry = parseEntry(line);
    // Whatever comes before the first entry is a header.
    if (line.empty() || line.starts_with("#") || (!entry && labels.empty()))
      continue;
    if (!entry)
      throw Error(std::format("line {} is not a file's name and a class number", number),
                  std::format("it reads '{}'", line.take_front(80).str()), "write name<TAB>class");
    if (labels.insert(*entry).first->second != entry->second)
      throw Error(std::format("line {} gives '{}' a second class", number, entry->first), "",
                  "keep one line for each file");
  }
  return labels;
}

/// The names by which a line may call a file, the most exact first: each tail of its path, its
/// stem.
static std::vector<std::string> namesOf(const Path &file) {
  std::string path = std::filesystem::absolute(file).lexically_normal();
  std::vector<std::string> names = {path};
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1))
    names.push_back(path.substr(slash + 1));
  names.push_back(file.stem());
  return names;
}

std::vector<int64_t> readLabels(const Path &path, const SampleFiles &samples) {
  if (llvm::StringRef(path.native()).ends_with_insensitive(".npy"))
    return labelsFromArray(path, samples.size());
  auto text = readFile(path, "labels");
  return concerning(path.string(), [&] {
    std::map<std::string, int64_t> byName = parseLabels(text->getBuffer());
    std::map<std::string, Path> labelled;
    std::vector<int64_t> labels;
    for (const SampleFiles::File &file : samples.files()) {
      std::vector<std::string> names = namesOf(file.path);
      auto name = llvm::find_if(names, [&](const std::string &n) { return byName.contains(n); });
      if (name == names.end())
        throw Error(std::format("there is no label for '{}'", file.relative.string()),
                    std::format("none of the {} lines with a name and a class number has its name",
                                byName.size()),
                    "add a line name<TAB>class for it, and save the file as UTF-8");
      if (auto [other, added] = labelled.emplace(*name, file.relative); !added)
        throw Error(
            std::format("the name '{}' fits several files", *name),
            std::format("it could be '{}' or '{}'", other->second.string(), file.relative.string()),
            "give each file a line with its folder and its extension");
      if (file.count != 1)
        throw Error(std::format("one line cannot label '{}'", file.relative.string()),
                    std::format("it holds {} samples", file.count),
                    "give the labels as a .npy file");
      labels.push_back(byName.at(*name));
    }
    return labels;
  });
}

} // namespace dx
