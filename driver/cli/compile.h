#pragma once

#include "driver/cli/arguments.h"
#include "driver/cli/report.h"

namespace dx::cli {

/// The config file, with the flags that take the place of its keys.
Config givenConfig();

/// A command line of `compile` or `calibrate`. Only its constructor reads the flags.
class Compilation {
public:
  /// Is told each "note" and "warning".
  using Teller = std::function<void(const char *kind, const std::string &text)>;

  explicit Compilation(const Arguments &arguments);

  CompileOptions &options() { return options_; }
  Report compile(const Teller &tell, Progress progress);
  Report calibrate(const Teller &tell, Progress progress);

private:
  /// If `work` throws, writes the log that is asked for, with that error.
  void logging(llvm::function_ref<void()> work);
  void start(const Teller &tell, Progress progress);

  CompileOptions options_;
  int threads_;
  std::vector<std::string> notes_;
  Path logFile_;
  std::string log_;
};

} // namespace dx::cli
