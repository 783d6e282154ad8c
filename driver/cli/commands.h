#pragma once

#include "driver/cli/arguments.h"
#include "driver/cli/report.h"

namespace dx::cli {

const std::vector<Subcommand> &subcommands();
Subcommand validateCommand();
Subcommand profileCommand();
Subcommand diffCommand();

/// To standard output, as `--json` asks.
void print(const Report &report);

} // namespace dx::cli
