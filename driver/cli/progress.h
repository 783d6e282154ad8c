#pragma once

#include "support/progress.h"

namespace dx::cli {

/// A bar on standard error, if that is a terminal. It is wiped when its task ends or fails.
/// Each step is also a chance to act on Ctrl-C.
Progress progressBar();

} // namespace dx::cli
