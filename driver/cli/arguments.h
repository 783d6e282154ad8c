// Reads a command line into gflags. Their own parser knows no subcommands, and exits with 1.
#pragma once

#include "support/error.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <map>
#include <vector>

namespace dx::cli {

/// Wrong usage, for exit status 2.
struct UsageError : Error {
  using Error::Error;
};

struct Arguments {
  /// As they were typed, after the command's name.
  std::vector<std::string> words;
  /// The plain arguments.
  std::vector<std::string> operands;
  /// A line for each flag that has no effect.
  std::vector<std::string> notes;
};

/// A flag of DX-COM that is accepted, and does nothing.
struct IgnoredFlag {
  std::string name;
  bool takesValue;
  std::string reason;
};

struct Subcommand {
  std::string name;
  std::string synopsis;
  std::string summary;
  /// What each of its plain arguments is.
  std::vector<std::string> operands;
  std::vector<std::string> requiredFlags;
  std::vector<std::string> optionalFlags;
  /// Gives the exit status.
  int (*run)(const Arguments &);
  std::vector<IgnoredFlag> ignoredFlags;
  /// Other names for its flags.
  std::map<std::string, std::string> aliases;
};

/// Sets the flags, and returns the rest.
Arguments parseArguments(const Subcommand &command, llvm::ArrayRef<std::string> words);

/// The entries between commas.
std::vector<std::string> listOf(llvm::StringRef text);

std::string helpFor(const Subcommand &command);

} // namespace dx::cli
