// Reads a command line into gflags. Their own parser knows no subcommands, and exits with 1.
#pragma once

#include "support/error.h"

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace dx::cli {

/// Wrong usage, for exit status 2.
struct UsageError : Error {
  using Error::Error;
};

struct Subcommand {
  std::string name;
  std::string synopsis;
  std::string summary;
  /// What its one plain argument is, or empty if it takes none.
  std::string operand;
  std::vector<std::string> requiredFlags;
  std::vector<std::string> optionalFlags;
  /// Gives the exit status.
  int (*run)(const std::string &operand);
};

/// Sets the flags, and returns the plain argument.
std::string parseArguments(const Subcommand &command, llvm::ArrayRef<std::string> arguments);

std::string helpFor(const Subcommand &command);

/// "did you mean ...?" if one of `choices` is near `word`, or else `otherwise`.
std::string suggestion(const std::string &word, llvm::ArrayRef<std::string> choices,
                       const std::string &otherwise);

} // namespace dx::cli
