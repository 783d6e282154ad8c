#include "driver/cli/commands.h"

#include "driver/cli/compile.h"
#include "driver/cli/progress.h"
#include "driver/cli/report.h"
#include "runtime/spelling.h"
#include "support/parallel.h"

#include <gflags/gflags.h>

#include <iostream>

DECLARE_bool(aggressive_partitioning);
DEFINE_string(model_path, "", "the ONNX model");
DEFINE_string(output_dir, "", "the folder to write in, or the file for a table");
DEFINE_string(input, "", "an image, a .npy or .npz file, or a folder of them");
DEFINE_bool(disassemble, false, "list a program's commands");
DEFINE_int32(threads, 0, "the number of threads, or 0 for one on each processor");
DEFINE_bool(json, false, "print one JSON object");

DEFINE_validator(threads, [](const char *, int32_t count) { return count >= 0 && count <= 1024; });

namespace dx::cli {
namespace {

bool isModel(llvm::StringRef file) { return file.ends_with_insensitive(".onnx"); }

int runSimulate(const Arguments &arguments) {
  ThreadLimit threads(FLAGS_threads);
  SimulateOptions options{arguments.operands[0], FLAGS_input, FLAGS_output_dir, progressBar(),
                          givenConfig().inputs};
  print(reportOf(isModel(arguments.operands[0]) ? simulateFloat(options) : simulate(options),
                 FLAGS_output_dir));
  return 0;
}

int runInspect(const Arguments &arguments) {
  const std::string &file = arguments.operands[0];
  if (llvm::is_contained(builtinTargets(), file) ||
      llvm::StringRef(file).ends_with_insensitive(".textproto"))
    print(reportOf(loadTarget(file)));
  else if (file == "operators")
    print(reportOf(opSupport()));
  else if (isModel(file))
    print(reportOf(inspectModel(file, {givenConfig().inputs, FLAGS_aggressive_partitioning})));
  else
    print(reportOf(inspectProgram(file, FLAGS_disassemble)));
  return 0;
}

} // namespace

void print(const Report &report) {
  if (report.json.value("random_calibration", false))
    std::cerr << "note: the program was calibrated on random numbers, and is for timing only\n";
  std::cout << (FLAGS_json ? textOf(report.json, 2) + "\n" : report.text);
}

const std::vector<Subcommand> &subcommands() {
  static const std::vector<Subcommand> commands = {
      compileCommand(),
      calibrateCommand(),
      {"simulate",
       "PROGRAM.npu --input PATH -o DIR [flags]",
       "Run a program for its outputs and its cycles, or an ONNX model's float module",
       {"a program"},
       {"input", "output_dir"},
       {"input_shape", "threads", "json"},
       runSimulate},
      validateCommand(),
      profileCommand(),
      diffCommand(),
      {"inspect",
       "FILE [flags]",
       "Describe a program, an ONNX model, a target, or the 'operators'",
       {"a file"},
       {},
       {"disassemble", "config_path", "input_shape", "aggressive_partitioning", "json"},
       runInspect},
      demoCommand()};
  return commands;
}

const Subcommand &subcommandNamed(llvm::StringRef name) {
  auto command = std::ranges::find(subcommands(), name.str(), &Subcommand::name);
  if (command != subcommands().end())
    return *command;
  auto names =
      llvm::to_vector(llvm::map_range(subcommands(), [](const auto &known) { return known.name; }));
  throw UsageError(std::format("unknown command '{}'", name.str()), "",
                   suggestion(name.str(), names, "see 'dx_com --help'"));
}

} // namespace dx::cli
