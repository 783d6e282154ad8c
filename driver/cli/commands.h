#pragma once

#include "driver/cli/arguments.h"
#include "driver/cli/report.h"

namespace dx::cli {

const std::vector<Subcommand> &subcommands();
/// Throws if there is none.
const Subcommand &subcommandNamed(llvm::StringRef name);
Subcommand compileCommand();
Subcommand calibrateCommand();
Subcommand validateCommand();
Subcommand profileCommand();
Subcommand diffCommand();
Subcommand demoCommand();

/// What the flags ask of these two commands.
ValidateOptions givenValidation(const Arguments &arguments);
ProfileOptions givenProfile(const Arguments &arguments);

/// To standard output, as `--json` asks.
void print(const Report &report);

} // namespace dx::cli
