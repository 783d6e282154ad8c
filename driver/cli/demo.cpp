// The command `demo`.
#include "driver/cli/commands.h"

#include <gflags/gflags.h>

#include <iostream>

DECLARE_string(output_dir);

namespace dx::cli {

static int runDemo(const Arguments & /*arguments*/) {
  Path example = std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() /
                 "share/dx_com/fashion";
  std::optional<TemporaryFolder> temporary;
  Path out = FLAGS_output_dir.empty() ? temporary.emplace().path() : Path(FLAGS_output_dir);
  Path model = example / "fashion.onnx";
  Path program = std::filesystem::absolute(out / "fashion.npu");
  Path samples = example / "test.npy";
  std::vector<std::vector<std::string>> lines = {
      {"compile", "-m", model, "-c", example / "config.json", "--calibration_data",
       example / "calibration.npy", "-o", out},
      {"simulate", program, "--input", samples, "-o", out},
      {"validate", program, "-m", model, "--input", samples, "--labels", example / "labels.npy"}};
  for (llvm::ArrayRef<std::string> line : lines) {
    std::cout << "\n$ dx_com " << line[0] << "\n";
    const Subcommand &command = subcommandNamed(line[0]);
    if (int status = command.run(parseArguments(command, line.drop_front())))
      return status;
  }
  return 0;
}

Subcommand demoCommand() {
  return {"demo", "[-o DIR]", "Compile, simulate and validate a small example",
          {},     {},         {"output_dir", "threads"},
          runDemo};
}

} // namespace dx::cli
