#include "driver/cli/arguments.h"

#include "runtime/spelling.h"

#include "llvm/ADT/StringExtras.h"

#include <gflags/gflags.h>

namespace dx::cli {

static const std::map<std::string, std::string> &shortFlags() {
  static const std::map<std::string, std::string> flags = {
      {"-m", "model_path"}, {"-c", "config_path"}, {"-o", "output_dir"}};
  return flags;
}

static std::vector<std::string> flagsOf(const Subcommand &command) {
  std::vector<std::string> flags = command.requiredFlags;
  llvm::append_range(flags, command.optionalFlags);
  return flags;
}

static std::string spelling(const std::string &flag) {
  for (const auto &[letter, name] : shortFlags())
    if (name == flag)
      return std::format("{}, --{}", letter, flag);
  return "--" + flag;
}

/// The name of one of the command's flags or ignored flags, however it is written.
static std::string nameOf(const Subcommand &command, const std::string &written) {
  std::string name = shortFlags().contains(written) ? shortFlags().at(written)
                                                    : llvm::StringRef(written).ltrim('-').str();
  std::ranges::replace(name, '-', '_');
  if (command.aliases.contains(name))
    return command.aliases.at(name);
  std::vector<std::string> known;
  for (const std::string &flag : flagsOf(command))
    known.push_back("--" + flag);
  for (const IgnoredFlag &flag : command.ignoredFlags)
    known.push_back("--" + flag.name);
  if (!llvm::is_contained(known, "--" + name))
    throw UsageError(
        std::format("{} has no flag '{}'", command.name, written), "",
        suggestion("--" + name, known, std::format("see 'dx_com {} --help'", command.name)));
  return name;
}

/// Drops a flag and its value from `words`, and gives the value if there is one. A switch may be
/// followed by True or False, as in scripts for a Python program.
static std::optional<std::string> takeValue(llvm::ArrayRef<std::string> &words, bool isSwitch) {
  llvm::StringRef flag = words.consume_front();
  if (flag.contains('='))
    return flag.split('=').second.str();
  bool follows = !words.empty() && (isSwitch ? llvm::is_contained({"true", "false"},
                                                                  llvm::StringRef(words[0]).lower())
                                             : !words[0].starts_with("--"));
  if (follows)
    return words.consume_front();
  return isSwitch ? std::optional<std::string>("true") : std::nullopt;
}

/// Sets the flag that `words` starts with, and drops it and its value.
static void takeFlag(const Subcommand &command, llvm::ArrayRef<std::string> &words,
                     std::vector<std::string> &notes) {
  std::string name = nameOf(command, words[0].substr(0, words[0].find('=')));
  auto ignored = std::ranges::find(command.ignoredFlags, name, &IgnoredFlag::name);
  if (ignored != command.ignoredFlags.end()) {
    takeValue(words, !ignored->takesValue);
    notes.push_back(std::format("--{} has no effect here: {}", name, ignored->reason));
    return;
  }
  gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
  std::optional<std::string> value = takeValue(words, flag.type == "bool");
  if (!value)
    throw UsageError(std::format("--{} needs a value", name), "", "give " + flag.description);
  if (gflags::SetCommandLineOption(name.c_str(), value->c_str()).empty())
    throw UsageError(std::format("--{} cannot be '{}'", name, *value), "",
                     "give " + flag.description);
}

Arguments parseArguments(const Subcommand &command, llvm::ArrayRef<std::string> words) {
  std::string usage = std::format("usage: dx_com {} {}", command.name, command.synopsis);
  Arguments arguments{words};
  while (!words.empty()) {
    if (words.front().starts_with('-'))
      takeFlag(command, words, arguments.notes);
    else if (arguments.operands.size() == command.operands.size())
      throw UsageError(std::format("unexpected argument '{}'", words.front()), "", usage);
    else
      arguments.operands.push_back(words.consume_front());
  }
  if (arguments.operands.size() < command.operands.size())
    throw UsageError(
        std::format("{} needs {}", command.name, command.operands[arguments.operands.size()]), "",
        usage);
  // An ignored flag may have been meant to stand in for the missing one.
  for (const std::string &flag : command.requiredFlags)
    if (gflags::GetCommandLineFlagInfoOrDie(flag.c_str()).current_value.empty())
      throw UsageError(std::format("{} needs --{}", command.name, flag),
                       llvm::join(arguments.notes, "; "), usage);
  return arguments;
}

std::vector<std::string> listOf(llvm::StringRef text) {
  std::vector<std::string> entries;
  for (llvm::StringRef entry : llvm::split(text, ','))
    if (!entry.trim().empty())
      entries.push_back(entry.trim().str());
  return entries;
}

std::string helpFor(const Subcommand &command) {
  std::string text = std::format("usage: dx_com {} {}\n\n{}.\n\n", command.name, command.synopsis,
                                 command.summary);
  for (const std::string &name : flagsOf(command)) {
    gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
    bool showsDefault = flag.type != "bool" && !flag.default_value.empty();
    text += std::format("  {:27}{}{}\n", spelling(name), flag.description,
                        showsDefault ? std::format(" (default {})", flag.default_value) : "");
  }
  if (!command.ignoredFlags.empty())
    text += "\nAccepted from DX-COM's command line, with no effect:\n";
  for (const IgnoredFlag &flag : command.ignoredFlags)
    text += std::format("  {:27}{}\n", spelling(flag.name), flag.reason);
  return text;
}

} // namespace dx::cli
