#pragma once

#include "driver/profile.h"

namespace dx {

/// Measures each change that the findings suggest. One that cannot be tried leaves a note instead.
std::vector<Trial> tryChanges(llvm::ArrayRef<Finding> findings, const Profile &profile,
                              const ProfileOptions &options, std::vector<std::string> &notes);

} // namespace dx
