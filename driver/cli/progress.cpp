#include "driver/cli/progress.h"

#include <indicators/progress_bar.hpp>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <iostream>
#include <memory>
#include <utility>

namespace dx::cli {
namespace {

namespace option = indicators::option;

class Bar {
public:
  ~Bar() { wipe(); }

  void show(std::string_view task, int64_t done, int64_t total) {
    int64_t percent = 100 * done / total;
    if (done == total) {
      wipe();
    } else if (std::exchange(shown_, percent) != percent) {
      bar_.set_option(option::PrefixText(std::string(task) + " "));
      bar_.set_option(option::PostfixText(std::to_string(done) + "/" + std::to_string(total)));
      bar_.set_progress(percent);
    }
  }

private:
  void wipe() {
    if (std::exchange(shown_, -1) >= 0)
      std::cerr << "\r\033[K";
  }

  indicators::ProgressBar bar_{option::BarWidth(30), option::Stream(std::cerr)};
  int64_t shown_ = -1;
};

std::atomic<int> pendingSignal = 0;

} // namespace

Progress progressBar() {
  if (isatty(STDERR_FILENO) == 0)
    return nullptr;
  return std::bind_front(&Bar::show, std::make_shared<Bar>());
}

Progress interruptible(Progress progress) {
  struct sigaction action = {};
  action.sa_handler = [](int signal) { pendingSignal = signal; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (int signal : {SIGINT, SIGTERM, SIGHUP}) {
    // One that is ignored, as under nohup, stays so.
    struct sigaction before = {};
    if (sigaction(signal, nullptr, &before) == 0 && before.sa_handler != SIG_IGN)
      sigaction(signal, &action, nullptr);
  }
  return [progress = std::move(progress)](std::string_view task, int64_t done, int64_t total) {
    if (pendingSignal != 0)
      throw Interrupted{pendingSignal};
    if (progress)
      progress(task, done, total);
  };
}

} // namespace dx::cli
