// Lets Ctrl-C end a program at once, and still leave no unfinished file.
#pragma once

namespace dx {

/// From now on, a signal that asks the program to end waits for its unfinished files to be removed.
/// A second one does not.
void deferInterrupts();

/// Brackets the life of something that must be removed. The last to end lets a waiting signal act.
void beginUnfinished();
void endUnfinished();

/// Throws if a signal is waiting, so that the stack unwinds. It is no std::exception, since nothing
/// should handle it.
void checkInterrupt();
struct Interrupted {};

} // namespace dx
