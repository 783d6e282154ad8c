#include "support/interrupts.h"

#include <atomic>
#include <csignal>
#include <initializer_list>

namespace dx {

static std::atomic<int> waitingSignal = 0;
static std::atomic<int> unfinished = 0;

/// The signal's handler is gone by now, so raising it ends the program.
static void endIfDue() {
  if (waitingSignal != 0 && unfinished == 0)
    std::raise(waitingSignal);
}

void deferInterrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int signal) {
    waitingSignal = signal;
    endIfDue();
  };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction before = {};
    if (sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
      sigaction(signal, &action, nullptr);
  }
}

void beginUnfinished() { ++unfinished; }

void endUnfinished() {
  --unfinished;
  endIfDue();
}

void checkInterrupt() {
  if (waitingSignal != 0)
    throw Interrupted();
}

} // namespace dx
