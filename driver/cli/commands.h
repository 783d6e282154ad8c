#pragma once

#include "driver/cli/arguments.h"

namespace dx::cli {

const std::vector<Subcommand> &subcommands();

} // namespace dx::cli
