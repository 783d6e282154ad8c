#pragma once

#include <string>
#include <vector>

namespace dx::cli {

/// All of the program `dx_com`, for the words after its name. Gives the exit status.
int runCommandLine(const std::vector<std::string> &words);

} // namespace dx::cli
