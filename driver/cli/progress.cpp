#include "driver/cli/progress.h"

#include "support/interrupts.h"

#include <indicators/progress_bar.hpp>
#include <unistd.h>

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

} // namespace

Progress progressBar() {
  auto bar = isatty(STDERR_FILENO) != 0 ? std::make_shared<Bar>() : nullptr;
  return [bar](std::string_view task, int64_t done, int64_t total) {
    checkInterrupt();
    if (bar)
      bar->show(task, done, total);
  };
}

} // namespace dx::cli
