#include "driver/cli/arguments.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringRef.h"

#include <gflags/gflags.h>

#include <map>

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

std::string suggestion(const std::string &word, llvm::ArrayRef<std::string> choices,
                       const std::string &otherwise) {
  auto distance = [&](llvm::StringRef choice) { return choice.edit_distance_insensitive(word); };
  const auto *nearest = std::ranges::min_element(choices, {}, distance);
  return distance(*nearest) <= 2 ? std::format("did you mean '{}'?", *nearest) : otherwise;
}

/// Sets the flag that `arguments` starts with, and drops it and its value.
static void takeFlag(const Subcommand &command, llvm::ArrayRef<std::string> &arguments) {
  llvm::StringRef argument = arguments.consume_front();
  auto [written, attached] = argument.split('=');
  std::string name = shortFlags().contains(written.str()) ? shortFlags().at(written.str())
                                                          : written.ltrim('-').str();
  std::ranges::replace(name, '-', '_');
  if (!llvm::is_contained(flagsOf(command), name))
    throw UsageError(
        std::format("{} has no flag '{}'", command.name, written.str()), "",
        suggestion(name, flagsOf(command), std::format("see 'dx_com {} --help'", command.name)));

  gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
  std::string value = argument.contains('=') ? attached.str() : "true";
  if (!argument.contains('=') && flag.type != "bool") {
    if (arguments.empty() || arguments.front().starts_with("--"))
      throw UsageError(std::format("--{} needs a value", name), "", "give " + flag.description);
    value = arguments.consume_front();
  }
  if (gflags::SetCommandLineOption(name.c_str(), value.c_str()).empty())
    throw UsageError(std::format("--{} cannot be '{}'", name, value), "",
                     "give " + flag.description);
}

std::string parseArguments(const Subcommand &command, llvm::ArrayRef<std::string> arguments) {
  std::string usage = std::format("usage: dx_com {} {}", command.name, command.synopsis);
  std::string operand;
  while (!arguments.empty()) {
    if (arguments.front().starts_with('-'))
      takeFlag(command, arguments);
    else if (command.operand.empty() || !operand.empty())
      throw UsageError(std::format("unexpected argument '{}'", arguments.front()), "", usage);
    else
      operand = arguments.consume_front();
  }
  if (operand.empty() && !command.operand.empty())
    throw UsageError(std::format("{} needs {}", command.name, command.operand), "", usage);
  for (const std::string &flag : command.requiredFlags)
    if (gflags::GetCommandLineFlagInfoOrDie(flag.c_str()).current_value.empty())
      throw UsageError(std::format("{} needs --{}", command.name, flag), "", usage);
  return operand;
}

std::string helpFor(const Subcommand &command) {
  std::string text = std::format("usage: dx_com {} {}\n\n{}.\n\n", command.name, command.synopsis,
                                 command.summary);
  for (const std::string &name : flagsOf(command)) {
    gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
    bool showsDefault = flag.type != "bool" && !flag.default_value.empty();
    text += std::format("  {:24}{}{}\n", spelling(name), flag.description,
                        showsDefault ? std::format(" (default {})", flag.default_value) : "");
  }
  return text;
}

} // namespace dx::cli
