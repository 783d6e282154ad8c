#include "driver/validate.h"

#include "driver/cli/commands.h"
#include "driver/cli/progress.h"
#include "driver/gates.h"
#include "runtime/yolo.h"
#include "support/parallel.h"

#include <gflags/gflags.h>

#include <cmath>
#include <iostream>

DECLARE_string(model_path);
DECLARE_string(input);
DECLARE_int32(threads);
DEFINE_string(labels, "", "classes for top-1; with --task, a YOLO folder, COCO file or table");
DEFINE_bool(layers, false, "list each layer's error and clipping, worst first");
DEFINE_string(task, "", "yolov8, yolov5 or yolox, to compare a detector's boxes");
DEFINE_string(draw, "", "a folder for the photos with their boxes, worst first");
// Strings, so that they have no default.
DEFINE_string(min_sqnr, "", "the least SQNR of any output or part, in dB");
DEFINE_string(min_score, "", "the least int8 top-1 or mAP, from 0 to 100");
DEFINE_string(max_drop, "", "the most points of top-1 or mAP to lose against float");
DEFINE_string(max_cycles, "", "the most cycles for one run");
DEFINE_string(max_host_ops, "", "the most nodes on the host");

static std::optional<double> limitOf(llvm::StringRef text) {
  double number = 0;
  if (text.empty() || text.getAsDouble(number) || !std::isfinite(number))
    return std::nullopt;
  return number;
}

/// An empty limit is refused too: it comes of a script's unset variable, and would never fail.
static bool isLimit(const char *, const std::string &text) { return limitOf(text).has_value(); }

static bool isCount(const char *, const std::string &text) {
  double count = limitOf(text).value_or(-1);
  return count >= 0 && count == std::floor(count);
}

DEFINE_validator(min_sqnr, isLimit);
DEFINE_validator(max_drop, isLimit);
DEFINE_validator(max_cycles, isCount);
DEFINE_validator(max_host_ops, isCount);
DEFINE_validator(min_score, [](const char *, const std::string &text) {
  double score = limitOf(text).value_or(-1);
  return score >= 0 && score <= 100;
});
DEFINE_validator(task, [](const char *, const std::string &name) {
  return llvm::is_contained(dx::yoloTasks(), name);
});

namespace dx::cli {
namespace {

constexpr int kLimitMissed = 3;
constexpr size_t kLayersShown = 20;

void addWorstSample(Report &report, const ValidateResult::WorstSample &worst) {
  addLine(report, "Worst sample",
          plain(std::format("{}: SQNR {:.1f} dB in {}", worst.name, worst.output.sqnrDb(),
                            worst.output.name)));
  report.json["worst_sample"] = {
      {"name", worst.name}, {"output", worst.output.name}, {"sqnr_db", worst.output.sqnrDb()}};
}

void addScore(Report &report, const ValidateResult::Score &score) {
  addLine(report, "Accuracy",
          std::format("{} float {:.2f}%, int8 {:.2f}%", score.name(), score.real, score.integer));
  std::string key = score.kind == ValidateResult::Score::Top1 ? "top1" : "map";
  report.json.update({{key + "_float", score.real}, {key + "_int8", score.integer}});
}

void addBoxes(Report &report, const ValidateResult::Boxes &boxes, llvm::ArrayRef<Path> drawings) {
  addLine(report, "Boxes",
          std::format("float {}, int8 {}: {} lost and {} gained", boxes.real, boxes.integer,
                      boxes.lost, boxes.gained));
  report.json.update({{"boxes_float", boxes.real},
                      {"boxes_int8", boxes.integer},
                      {"boxes_lost", boxes.lost},
                      {"boxes_gained", boxes.gained}});
  if (drawings.empty())
    return;
  addLine(report, "Drawn",
          plain(std::format("{}, float in green and int8 in magenta; the worst is {}",
                            counted(std::ssize(drawings), "photo"), drawings[0].string())));
  report.json["drawings"] = drawings.vec();
}

void addLayers(Report &report, llvm::ArrayRef<LayerError> layers) {
  auto decibels = [](const Agreement &agreement) {
    return agreement.noise == 0 ? "exact" : std::format("{:.1f}", agreement.sqnrDb());
  };
  report.text += "\nOwn dB  Accumulated dB   Clipped  Bits  Layer\n";
  for (auto [rank, layer] : llvm::enumerate(layers)) {
    double share = static_cast<double>(layer.clipped) /
                   static_cast<double>(std::max<int64_t>(layer.values, 1));
    // The name is the last node's, and the weights are usually the first one's.
    std::string start = layer.nodes.size() > 1 ? std::format(" (from {})", layer.nodes[0]) : "";
    if (rank < kLayersShown)
      report.text += std::format("{:>6}  {:>14}  {:7.3f}%  {:4}  {}\n", decibels(layer.own),
                                 decibels(layer.accumulated), 100 * share, layer.bits,
                                 plain(layer.name + start));
    report.json["layers"].push_back({{"name", layer.name},
                                     {"nodes", layer.nodes},
                                     {"bits", layer.bits},
                                     {"own_sqnr_db", layer.own.sqnrDb()},
                                     {"accumulated_sqnr_db", layer.accumulated.sqnrDb()},
                                     {"clipped_share", share}});
  }
  if (layers.size() > kLayersShown)
    report.text += std::format("These are the worst {} of {} layers; --json gives all.\n",
                               kLayersShown, layers.size());
}

std::string textOf(const Gate &gate) {
  std::string value =
      std::isnan(gate.value)
          ? "not a number"
          : std::format("{:.{}f}", gate.value, gate.value == std::floor(gate.value) ? 0 : 3);
  return plain(
      std::format("{} is {}, and --{} is {:.15g}", gate.measure, value, gate.flag, gate.limit));
}

void addGates(Report &report, llvm::ArrayRef<Gate> gates) {
  addLine(report, "Limits",
          std::format("{} of {} met", std::ranges::count(gates, true, &Gate::met), gates.size()));
  for (const Gate &gate : gates) {
    if (!gate.met)
      addLine(report, "  missed", textOf(gate));
    report.json["limits"].push_back({{"flag", gate.flag},
                                     {"measure", gate.measure},
                                     {"value", gate.value},
                                     {"limit", gate.limit},
                                     {"met", gate.met}});
  }
}

void checkTask() {
  if (!FLAGS_task.empty())
    return;
  const char *fix = "give --task yolov8, yolov5 or yolox";
  if (!FLAGS_draw.empty())
    throw UsageError("--draw needs --task", "", fix);
  std::error_code missing;
  if (std::filesystem::is_directory(FLAGS_labels, missing) || FLAGS_labels.ends_with(".json"))
    throw UsageError("labels in a folder or a .json file need --task",
                     "those forms hold a detector's boxes", fix);
}

int runValidate(const Arguments &arguments) {
  Limits limits{limitOf(FLAGS_min_sqnr), limitOf(FLAGS_min_score), limitOf(FLAGS_max_drop),
                limitOf(FLAGS_max_cycles), limitOf(FLAGS_max_host_ops)};
  if (FLAGS_labels.empty() && (limits.minScore || limits.maxDrop))
    throw UsageError(std::format("--{} needs --labels", limits.minScore ? "min_score" : "max_drop"),
                     "without labels there is no top-1 or mAP",
                     "give --labels, or set a limit with --min_sqnr");
  ValidateOptions options = givenValidation(arguments);
  ThreadLimit threads(FLAGS_threads);
  ValidateResult result = validate(options);
  for (const std::string &note : result.notes)
    std::cerr << "note: " << plain(note) << "\n";
  std::vector<Gate> gates = checkLimits(limits, result);
  print(reportOf(result, gates));
  for (const Gate &gate : gates)
    if (!gate.met)
      std::cerr << "dx_com: limit missed: " << textOf(gate) << "\n";
  if (result.mismatch)
    throw Error(
        "the simulator is not bit-exact with the integer module",
        "they differ in " + *result.mismatch,
        "compile again; if that does not help, it is a fault in dx_com, so please report it");
  return std::ranges::all_of(gates, &Gate::met) ? 0 : kLimitMissed;
}

} // namespace

Report reportOf(const ValidateResult &result, llvm::ArrayRef<Gate> gates) {
  Report report{.json = {{"samples", result.samples}, {"bit_exact", !result.mismatch}}};
  addLine(report, "Simulator",
          std::format("{} the integer module on {}",
                      result.mismatch ? "DIFFERS from" : "bit-exact with",
                      counted(result.samples, "sample")));
  addOutputs(report, result.outputs);
  if (result.worstSample)
    addWorstSample(report, *result.worstSample);
  if (result.score)
    addScore(report, *result.score);
  if (result.boxes)
    addBoxes(report, *result.boxes, result.drawings);
  addPerformance(report, result.performance);
  if (!gates.empty())
    addGates(report, gates);
  if (!result.layers.empty())
    addLayers(report, result.layers);
  return report;
}

ValidateOptions givenValidation(const Arguments &arguments) {
  checkTask();
  return {.program = arguments.operands[0],
          .model = FLAGS_model_path,
          .input = FLAGS_input,
          .labels = FLAGS_labels,
          .task = FLAGS_task,
          .drawFolder = FLAGS_draw,
          .layers = FLAGS_layers,
          .progress = progressBar()};
}

Subcommand validateCommand() {
  return {"validate",
          "PROGRAM.npu -m MODEL.onnx --input PATH [flags]",
          "Compare the simulator with the integer module and with the float model",
          {"a program"},
          {"model_path", "input"},
          {"labels", "layers", "task", "draw", "min_sqnr", "min_score", "max_drop", "max_cycles",
           "max_host_ops", "threads", "json"},
          runValidate};
}

} // namespace dx::cli
