#include "runtime/label_text.h"

#include "support/error.h"
#include "support/text.h"

#include "llvm/ADT/StringExtras.h"

#include <set>

namespace dx {

std::string readLabelText(const Path &path) {
  auto file = readFile(path, "labels");
  return concerning(path.string(), [&] { return decodeText(file->getBuffer()); });
}

void LabelLine::refuse(const std::string &problem, const std::string &fix) const {
  throw Error(std::format("line {} {}", number, problem),
              text.contains('\0') ? "it is not UTF-8 text"
                                  : std::format("it reads '{}'", text.take_front(80).str()),
              fix);
}

std::vector<LabelLine> labelLines(llvm::StringRef text) {
  std::vector<LabelLine> lines;
  int number = 0;
  for (llvm::StringRef line : llvm::split(text, '\n')) {
    ++number;
    line = line.trim(" \t\r,;");
    if (!line.empty() && !line.starts_with("#"))
      lines.push_back({number, line});
  }
  return lines;
}

/// The most exact first.
static std::vector<std::string> namesOf(const Path &file) {
  std::string path = std::filesystem::absolute(file).lexically_normal();
  std::vector<std::string> names = {path};
  for (size_t slash = path.find('/'); slash != std::string::npos; slash = path.find('/', slash + 1))
    names.push_back(path.substr(slash + 1));
  names.push_back(file.stem());
  return names;
}

std::vector<std::string> matchNames(llvm::ArrayRef<std::string> names, const SampleFiles &samples) {
  std::set<std::string> known(names.begin(), names.end());
  std::map<std::string, Path> taken;
  std::vector<std::string> matches;
  for (const SampleFiles::File &file : samples.files()) {
    std::vector<std::string> own = namesOf(file.path);
    auto name = llvm::find_if(own, [&](const std::string &it) { return known.contains(it); });
    matches.push_back(name == own.end() ? "" : *name);
    if (name == own.end())
      continue;
    if (auto [other, added] = taken.emplace(*name, file.relative); !added)
      throw Error(
          std::format("the name '{}' fits several files", *name),
          std::format("it could be '{}' or '{}'", other->second.string(), file.relative.string()),
          "name each file with its folder and its extension");
  }
  return matches;
}

} // namespace dx
