// What all files of labels share: their lines, and the names by which they call samples.
#pragma once

#include "runtime/samples.h"

namespace dx {

/// As UTF-8, without a byte order mark.
std::string readLabelText(const Path &path);

struct LabelLine {
  /// From 1.
  int number;
  /// Trimmed.
  llvm::StringRef text;

  /// Throws an Error that quotes the line. `problem` goes on from "line 3".
  [[noreturn]] void refuse(const std::string &problem, const std::string &fix) const;
};

/// All but the blank lines and the comments.
std::vector<LabelLine> labelLines(llvm::StringRef text);

/// For each file of the samples, the one of `names` that means it: the longest tail of its path, or
/// else its stem. Empty if none does. Throws if one name means several files.
std::vector<std::string> matchNames(llvm::ArrayRef<std::string> names, const SampleFiles &samples);

} // namespace dx
