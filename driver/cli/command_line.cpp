#include "driver/cli/command_line.h"

#include "driver/cli/commands.h"
#include "support/interrupts.h"

#include "llvm/ADT/STLExtras.h"

#include <csignal>
#include <iostream>

namespace dx::cli {

static std::string overview() {
  std::string text = "usage: dx_com COMMAND [flags]\n\n"
                     "Compiles ONNX models for an open NPU design, and simulates them.\n\n";
  for (const Subcommand &command : subcommands())
    text += std::format("  {:10}{}\n", command.name, command.summary);
  return text + "\n'dx_com COMMAND --help' lists a command's flags. With no command, the flags are "
                "compile's.\n";
}

static int run(llvm::ArrayRef<std::string> arguments) {
  auto has = [&](const char *letter, const char *word) {
    return llvm::is_contained(arguments, letter) || llvm::is_contained(arguments, word);
  };
  if (has("-v", "--version") || has("-i", "--info")) {
    std::cout << "dx_com " DX_VERSION "\n";
    return 0;
  }
  bool named = !arguments.empty() && !arguments[0].starts_with('-');
  if (arguments.empty() || (!named && has("-h", "--help"))) {
    (arguments.empty() ? std::cerr : std::cout) << overview();
    return arguments.empty() ? 2 : 0;
  }

  const Subcommand &command =
      subcommandNamed(named ? llvm::StringRef(arguments.consume_front()) : "compile");
  if (has("-h", "--help")) {
    std::cout << helpFor(command);
    return 0;
  }
  return command.run(parseArguments(command, arguments));
}

int runCommandLine(const std::vector<std::string> &words) {
  deferInterrupts();
  // A write past `ulimit -f` then fails as one to a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    int status = run(words);
    if (!std::cout.flush())
      throw Error("cannot write to standard output");
    return status;
  } catch (const Interrupted &) {
    return 1;
  } catch (const std::bad_alloc &) {
    std::cerr
        << "dx_com: error: out of memory\n  fix: use fewer --threads, or a machine with more\n";
    return 1;
  } catch (const std::exception &error) {
    std::cerr << "dx_com: error: " << error.what() << "\n";
    return dynamic_cast<const UsageError *>(&error) ? 2 : 1;
  }
}

} // namespace dx::cli
