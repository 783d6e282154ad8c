#pragma once

#include <string>
#include <vector>

namespace dx::cli {

/// As a process starts, glibc picks versions of exp, log, pow and sin that use fused multiply-adds
/// if the CPU has them, and their last bits differ. This starts the command again without those
/// versions. It returns only in a process that was started so.
void restartWithPortableLibm(const std::string &command, const std::vector<std::string> &words);

} // namespace dx::cli
