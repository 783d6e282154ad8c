#include "runtime/labels.h"

#include "runtime/label_text.h"
#include "runtime/spelling.h"

#include <cmath>

#include "llvm/Support/Path.h"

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
  return {{Path(llvm::sys::path::convert_to_slash(line.take_front(split).rtrim(padding),
                                                  llvm::sys::path::Style::windows))
               .lexically_normal(),
           static_cast<int64_t>(label)}};
}

static std::map<std::string, int64_t> parseLabels(llvm::StringRef text) {
  std::map<std::string, int64_t> labels;
  for (const LabelLine &line : labelLines(text)) {
    auto entry = parseEntry(line.text);
    // Whatever comes before the first entry is a header.
    if (!entry && labels.empty())
      continue;
    if (!entry)
      line.refuse("is not a file's name and a class number", "write name<TAB>class");
    if (labels.insert(*entry).first->second != entry->second)
      line.refuse(std::format("gives '{}' a second class", entry->first),
                  "keep one line for each file; for a table of boxes, give --task");
  }
  return labels;
}

std::vector<int64_t> readLabels(const Path &path, const SampleFiles &samples) {
  if (llvm::StringRef(path.native()).ends_with_insensitive(".npy"))
    return labelsFromArray(path, samples.size());
  std::string text = readLabelText(path);
  return concerning(path.string(), [&] {
    std::map<std::string, int64_t> byName = parseLabels(text);
    std::vector<int64_t> labels;
    for (auto [file, name] : llvm::zip(samples.files(), matchNames(keysOf(byName), samples))) {
      if (name.empty())
        throw Error(std::format("there is no label for '{}'", file.relative.string()),
                    std::format("none of the {} lines with a name and a class number has its name",
                                byName.size()),
                    "add a line name<TAB>class for it, and save the file as UTF-8");
      if (file.count != 1)
        throw Error(std::format("one line cannot label '{}'", file.relative.string()),
                    std::format("it holds {} samples", file.count),
                    "give the labels as a .npy file");
      labels.push_back(byName.at(name));
    }
    return labels;
  });
}

} // namespace dx
