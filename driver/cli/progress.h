#pragma once

#include "support/progress.h"

namespace dx::cli {

/// A bar on standard error, if that is a terminal. It is wiped when its task ends or fails.
Progress progressBar();

/// Thrown for a signal that asks the program to end.
struct Interrupted {
  int signal;
};

/// From now on such a signal ends the task at its next step, so that unfinished files are removed.
/// A second one ends the program at once.
Progress interruptible(Progress progress);

} // namespace dx::cli
