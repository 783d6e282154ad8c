#include "driver/validate.h"

#include "driver/cli/commands.h"
#include "driver/cli/progress.h"
#include "support/parallel.h"

#include <gflags/gflags.h>

#include <iostream>

DECLARE_string(model_path);
DECLARE_string(input);
DECLARE_int32(threads);
DEFINE_string(labels, "", "lines of name<TAB>class, or a .npy file, for top-1 accuracy");

namespace dx::cli {
namespace {

Report reportOf(const ValidateResult &result) {
  Report report{.json = {{"samples", result.samples},
                         {"bit_exact", !result.mismatch},
                         {"outputs", Json::array()}}};
  addLine(report, "Simulator",
          std::format("{} the integer module on {}",
                      result.mismatch ? "DIFFERS from" : "bit-exact with",
                      counted(result.samples, "sample")));
  for (const auto &[name, sqnr, cosine] : result.outputs) {
    addLine(
        report, "Output",
        std::format("{}: SQNR {:.1f} dB, cosine {:.5f} against float", plain(name), sqnr, cosine));
    report.json["outputs"].push_back({{"name", name}, {"sqnr_db", sqnr}, {"cosine", cosine}});
  }
  if (result.top1) {
    auto [real, integer] = *result.top1;
    addLine(report, "Accuracy", std::format("top-1 float {:.2f}%, int8 {:.2f}%", real, integer));
    report.json.update({{"top1_float", real}, {"top1_int8", integer}});
  }
  addPerformance(report, result.performance);
  return report;
}

int runValidate(const Arguments &arguments) {
  ThreadLimit threads(FLAGS_threads);
  ValidateResult result =
      validate({arguments.operand, FLAGS_model_path, FLAGS_input, FLAGS_labels, progressBar()});
  if (!result.sameModel)
    std::cerr << std::format("note: '{}' is not the file that was compiled, so differences may not "
                             "be from quantization\n",
                             FLAGS_model_path);
  print(reportOf(result));
  if (result.mismatch)
    throw Error(
        "the simulator is not bit-exact with the integer module",
        "they differ in " + *result.mismatch,
        "compile again; if that does not help, it is a fault in dx_com, so please report it");
  return 0;
}

} // namespace

Subcommand validateCommand() {
  return {"validate",
          "PROGRAM.npu -m MODEL.onnx --input PATH [flags]",
          "Compare the simulator with the integer module and with the float model",
          "a program",
          {"model_path", "input"},
          {"labels", "threads", "json"},
          runValidate};
}

} // namespace dx::cli
