#include "runtime/labels.h"

#include "support/error.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Regex.h"

namespace dx {

static std::vector<int64_t> labelsFromArray(const Path &path, int64_t count) {
  Tensor labels = readNpy(path).read();
  if (labels.size() != count)
    throw Error(std::format("{}: the labels do not match the samples", path.string()),
                std::format("their shape is {}, for {} samples", shapeText(labels.shape()), count),
                "save one class number for each sample");
  return labels.toVector<int64_t>();
}

/// Lines of a name and a class, with a tab, comma, semicolon or spaces between, perhaps in quotes.
static std::map<std::string, int64_t> parseLabels(llvm::StringRef text) {
  static const llvm::Regex entry(
      R"re(^"?([^"]*[^"[:space:],;])"?[[:space:],;]+"?([0-9]+)(\.0*)?"?$)re");
  text.consume_front("\xEF\xBB\xBF");
  std::map<std::string, int64_t> labels;
  int number = 0;
  for (llvm::StringRef line : llvm::split(text, '\n')) {
    ++number;
    line = line.trim(" \t\r,;");
    llvm::SmallVector<llvm::StringRef, 4> parts;
    int64_t label = 0;
    if (!entry.match(line, &parts) || parts[2].getAsInteger(10, label)) {
      // Whatever comes before the first entry is a header.
      if (line.empty() || line.starts_with("#") || labels.empty())
        continue;
      throw Error(std::format("line {} is not a file's name and a class number", number),
                  std::format("it reads '{}'", line.take_front(80).str()), "write name<TAB>class");
    }
    if (labels.emplace(parts[1], label).first->second != label)
      throw Error(std::format("line {} gives '{}' a second class", number, parts[1].str()), "",
                  "keep one line for each file");
  }
  return labels;
}

std::vector<int64_t> readLabels(const Path &path, const SampleFiles &samples) {
  if (path.extension() == ".npy")
    return labelsFromArray(path, samples.size());
  auto text = readFile(path, "labels");
  return concerning(path.string(), [&] {
    std::map<std::string, int64_t> byName = parseLabels(text->getBuffer());
    std::vector<int64_t> labels;
    for (const SampleFiles::File &file : samples.files()) {
      auto found = byName.find(file.relative);
      for (const Path &name : {file.path.filename(), file.path.stem()})
        found = found == byName.end() ? byName.find(name) : found;
      if (found == byName.end())
        throw Error(std::format("there is no label for '{}'", file.relative.string()),
                    std::format("none of the {} names in the file matches", byName.size()),
                    "add a line name<TAB>class for it, and save the file as UTF-8");
      if (file.count != 1)
        throw Error(std::format("one line cannot label '{}'", file.relative.string()),
                    std::format("it holds {} samples", file.count),
                    "give the labels as a .npy file");
      labels.push_back(found->second);
    }
    return labels;
  });
}

} // namespace dx
