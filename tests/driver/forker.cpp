// Runs commands of dx_com, each in a child process. Starting afresh would take most of the time of
// ONNX's node tests. Each line of input is a JSON list: files for standard output and error, and
// then the command's words. Each line of output is a status from wait().
#include "driver/cli/command_line.h"

#include <gflags/gflags.h>
#include <nlohmann/json.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

static int runInChild(const std::vector<std::string> &request) {
  constexpr unsigned mostSeconds = 300;
  if (fork() == 0) {
    alarm(mostSeconds);
    bool isOpen =
        freopen(request[0].c_str(), "w", stdout) && freopen(request[1].c_str(), "w", stderr);
    int status = isOpen ? dx::cli::runCommandLine({request.begin() + 2, request.end()}) : 127;
    fflush(nullptr);
    _exit(status);
  }
  int status = -1;
  wait(&status);
  return status;
}

int main() try {
  {
    // ONNX and its runtime fill their tables on first use. No thread may start before a fork.
    gflags::FlagSaver defaults;
    std::streambuf *output = std::cout.rdbuf(std::cerr.rdbuf());
    if (dx::cli::runCommandLine({"demo", "--threads", "1"}) != 0)
      return 1;
    std::cout.rdbuf(output);
  }
  for (std::string line; std::getline(std::cin, line);)
    std::cout << runInChild(nlohmann::json::parse(line)) << '\n' << std::flush;
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
