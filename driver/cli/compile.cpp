// The commands `compile` and `calibrate`.
#include "driver/cli/compile.h"

#include "driver/cli/commands.h"
#include "driver/cli/libm.h"
#include "driver/cli/progress.h"
#include "driver/presets.h"
#include "runtime/spelling.h"
#include "support/parallel.h"

#include "llvm/ADT/StringExtras.h"

#include <gflags/gflags.h>

#include <iostream>

DECLARE_string(model_path);
DECLARE_string(output_dir);
DECLARE_int32(threads);
DEFINE_string(config_path, "", "a JSON config, with the samples and their preprocessing");
DEFINE_string(target, "m1", "m1, v3, tiny or a target file");
DEFINE_int32(opt_level, 1, "0 to compile faster, or 1");
DEFINE_string(optimize, "latency",
              "latency for one frame on all cores, or throughput for one on each");
DEFINE_string(calibration_data, "", "a file or a folder of samples, in place of the config's");
DEFINE_string(calibration_method, "", "minmax, ema or mse, in place of the config's");
DEFINE_int32(calibration_num, 0, "the most samples to use, or 0 for the config's number");
DEFINE_bool(bare_calibration, false, "take the calibration method's ranges, and improve nothing");
DEFINE_string(skip_methods, "", "any of ranges, channels, rounding and bias, with commas");
DEFINE_string(precision, "", "int8, int16, or auto for 16 bits where they help most");
DEFINE_string(precision_budget, "10", "the cycles that 16 bits may add, in percent");
DEFINE_string(calibration_table, "", "a table from 'calibrate', in place of samples");
DEFINE_string(precisions_from, "", "a table from 'calibrate', for its precisions alone");
DEFINE_bool(export_qdq, false, "also write the model with QuantizeLinear and DequantizeLinear");
DEFINE_bool(export_html, false, "also write the profiler's report.html");
DEFINE_string(qdq_profile, "", "int8 or int8-symmetric: quantize and export for other hardware");
DEFINE_string(enhanced_scheme, "", "any of DX-COM's schemes selects --opt_level 1");
DEFINE_string(input_shape, "", "shapes for open dimensions, as NAME=1x3x224x224,...");
DEFINE_bool(random_calibration, false, "use no samples; the program is then for timing only");
DEFINE_string(preprocess, "", "imagenet, yolo or yolox: a preset for images, written out to edit");
DEFINE_string(compile_input_nodes, "", "the ONNX nodes to start at, with commas between");
DEFINE_string(compile_output_nodes, "", "the ONNX nodes to stop after, with commas between");
DEFINE_bool(aggressive_partitioning, false, "keep on the NPU the light ops beside host ops");
DEFINE_bool(float64_calibration, false, "give the same bytes on every CPU, more slowly");
DEFINE_bool(gen_log, false, "also write the messages to compiler.log");
DEFINE_bool(no_cache, false, "neither use nor fill the cache of earlier compilations");
DEFINE_string(dump_ir, "", "a folder for the MLIR after each stage");

DEFINE_validator(opt_level, [](const char *, int32_t level) { return level == 0 || level == 1; });
DEFINE_validator(optimize, [](const char *, const std::string &goal) {
  return goal == "latency" || goal == "throughput";
});
DEFINE_validator(calibration_num, [](const char *, int32_t count) { return count >= 0; });
DEFINE_validator(calibration_method, [](const char *, const std::string &name) {
  return name.empty() || llvm::is_contained(dx::Config::methods(), name);
});
DEFINE_validator(precision, [](const char *, const std::string &name) {
  return name.empty() || dx::Recipe::precisions().contains(name);
});
DEFINE_validator(qdq_profile, [](const char *, const std::string &name) {
  return name.empty() || dx::Recipe::profiles().contains(name);
});
DEFINE_validator(preprocess, [](const char *, const std::string &name) {
  return name.empty() || dx::isPreset(name);
});

namespace dx::cli {
namespace {

InputShapes givenShapes() {
  InputShapes shapes;
  for (const std::string &entry : listOf(FLAGS_input_shape)) {
    auto [name, sizes] = llvm::StringRef(entry).rsplit('=');
    Dims &shape = shapes[name.str()] = {};
    for (llvm::StringRef size : llvm::split(sizes, 'x'))
      if (size.getAsInteger(10, shape.emplace_back()) || shape.back() < 1)
        throw UsageError(std::format("--input_shape cannot be '{}'", FLAGS_input_shape), "",
                         "write NAME=1x3x224x224, with commas between inputs");
  }
  return shapes;
}

bool isGiven(const char *flag) { return !gflags::GetCommandLineFlagInfoOrDie(flag).is_default; }

Recipe givenRecipe() {
  Recipe recipe;
  if (isGiven("precision_budget") && FLAGS_calibration_table.empty())
    recipe.precision = Recipe::Precision::Auto;
  if (!FLAGS_precision.empty())
    recipe.precision = Recipe::precisions().at(FLAGS_precision);
  if (!FLAGS_qdq_profile.empty())
    recipe.profile = Recipe::profiles().at(FLAGS_qdq_profile);
  if (!llvm::to_float(llvm::StringRef(FLAGS_precision_budget).rtrim('%'), recipe.budget) ||
      !std::isfinite(recipe.budget) || recipe.budget < 0)
    throw UsageError(std::format("--precision_budget cannot be '{}'", FLAGS_precision_budget), "",
                     "give a percentage, such as 25");
  for (const std::string &name :
       FLAGS_bare_calibration ? keysOf(Recipe::methods()) : listOf(FLAGS_skip_methods)) {
    if (!Recipe::methods().contains(name))
      throw UsageError(std::format("--skip_methods has no '{}'", name), "",
                       suggestion(name, keysOf(Recipe::methods())));
    recipe.skipped.insert(Recipe::methods().at(name));
  }
  if (!FLAGS_precisions_from.empty() &&
      !(FLAGS_precision + FLAGS_qdq_profile + FLAGS_calibration_table).empty())
    throw UsageError("--precisions_from already says which tensors have 16 bits", "",
                     "leave out --precision, --qdq_profile and --calibration_table");
  if (!FLAGS_qdq_profile.empty() && !FLAGS_precision.empty() && FLAGS_precision != "int8")
    throw UsageError("a --qdq_profile has only 8 bits", "", "leave out --precision");
  return recipe;
}

CompileOptions givenOptions(std::vector<std::string> &notes) {
  Config config = givenConfig();
  llvm::append_range(notes, config.notes);
  for (const char *flag :
       {"opt_level", "precision_budget", "calibration_data", "calibration_method",
        "calibration_num", "bare_calibration", "skip_methods", "random_calibration"})
    if (isGiven(flag) && !FLAGS_calibration_table.empty())
      notes.push_back(
          std::format("--{} has no effect with a table, which holds those choices", flag));
  bool enhanced = config.enhanced || !FLAGS_enhanced_scheme.empty();
  if (enhanced && FLAGS_opt_level == 0)
    notes.emplace_back("'enhanced_scheme' selects --opt_level 1");
  return {.model = FLAGS_model_path,
          .outputFolder = FLAGS_output_dir,
          .config = config,
          .target = FLAGS_target,
          .optLevel = enhanced ? 1 : FLAGS_opt_level,
          .recipe = givenRecipe(),
          .table = FLAGS_calibration_table,
          .precisionsFrom = FLAGS_precisions_from,
          .exportQdq = FLAGS_export_qdq || !FLAGS_qdq_profile.empty(),
          .randomCalibration = FLAGS_random_calibration,
          .dumpFolder = FLAGS_dump_ir,
          .preset = FLAGS_preprocess,
          .inputNodes = listOf(FLAGS_compile_input_nodes),
          .outputNodes = listOf(FLAGS_compile_output_nodes),
          .aggressivePartitioning = FLAGS_aggressive_partitioning,
          .portable = FLAGS_float64_calibration,
          .optimize = FLAGS_optimize == "throughput" ? Optimize::Throughput : Optimize::Latency,
          .exportHtml = FLAGS_export_html,
          .cache = FLAGS_no_cache ? Cache() : Cache::ofUser()};
}

void toTerminal(const char *kind, const std::string &text) {
  std::cerr << std::format("{}: {}\n", kind, text);
}

int runCalibrate(const Arguments &arguments) {
  if (FLAGS_float64_calibration)
    restartWithPortableLibm("calibrate", arguments.words);
  print(Compilation(arguments).calibrate(toTerminal, progressBar()));
  return 0;
}

int runCompile(const Arguments &arguments) {
  if (FLAGS_float64_calibration)
    restartWithPortableLibm("compile", arguments.words);
  print(Compilation(arguments).compile(toTerminal, progressBar()));
  return 0;
}

/// Those that `compile` and `calibrate` share, and then a command's own.
std::vector<std::string> quantizingFlags(llvm::ArrayRef<std::string> own) {
  std::vector<std::string> flags = {"config_path",
                                    "target",
                                    "opt_level",
                                    "optimize",
                                    "precision",
                                    "precision_budget",
                                    "precisions_from",
                                    "qdq_profile",
                                    "calibration_data",
                                    "calibration_method",
                                    "calibration_num",
                                    "bare_calibration",
                                    "skip_methods",
                                    "enhanced_scheme",
                                    "input_shape",
                                    "random_calibration",
                                    "preprocess",
                                    "compile_input_nodes",
                                    "compile_output_nodes",
                                    "aggressive_partitioning",
                                    "float64_calibration",
                                    "no_cache",
                                    "dump_ir",
                                    "threads",
                                    "json"};
  llvm::append_range(flags, own);
  return flags;
}

std::vector<IgnoredFlag> ignoredCompileFlags() {
  return {{"checkpoint", true, "there is nothing to resume, so give the model and its config"},
          {"jobs", true, "--threads limits the threads"},
          {"quant_diagnosis", false, "'dx_com validate --layers' gives each layer's error"},
          {"shrink", false, "a program holds no debugging data"},
          {"use_gpu", false, "calibration runs on the CPU"},
          {"use_q_pro", false, "DX-COM's DXQ schemes are not published"},
          {"verbose", false, "messages are always given in full"}};
}

std::map<std::string, std::string> dxComNames() {
  return {{"dataset_path", "calibration_data"}, {"recalibration_method", "calibration_method"}};
}

} // namespace

Config givenConfig() {
  Config config = FLAGS_config_path.empty() ? Config() : Config::read(FLAGS_config_path);
  for (const auto &[name, shape] : givenShapes())
    config.inputs[name] = shape;
  if (!FLAGS_calibration_data.empty()) {
    config.samples.path = FLAGS_calibration_data;
    config.samples.extensions.clear();
  }
  if (FLAGS_calibration_num > 0)
    config.samples.limit = FLAGS_calibration_num;
  if (!FLAGS_calibration_method.empty())
    config.setMethod(FLAGS_calibration_method);
  return config;
}

Compilation::Compilation(const Arguments &arguments)
    : threads_(FLAGS_threads), notes_(arguments.notes),
      logFile_(FLAGS_gen_log ? Path(FLAGS_output_dir) / "compiler.log" : Path()),
      log_(std::format("dx_com " DX_VERSION "\ndx_com compile {}\n",
                       llvm::join(arguments.words, " "))) {
  logging([&] { options_ = givenOptions(notes_); });
}

void Compilation::logging(llvm::function_ref<void()> work) {
  try {
    work();
  } catch (const std::exception &error) {
    try {
      if (!logFile_.empty())
        writeFile(logFile_, log_ + std::format("error: {}\n", error.what()));
    } catch (const Error &) { // NOLINT(bugprone-empty-catch): the first error matters more.
    }
    throw;
  }
}

void Compilation::start(const Teller &tell, Progress progress) {
  auto teller = [&](const char *kind) {
    return [this, tell, kind](const std::string &text) {
      log_ += std::format("{}: {}\n", kind, text);
      tell(kind, text);
    };
  };
  options_.note = teller("note");
  options_.warn = teller("warning");
  options_.progress = std::move(progress);
  llvm::for_each(notes_, options_.note);
}

Report Compilation::compile(const Teller &tell, Progress progress) {
  ThreadLimit threads(threads_);
  start(tell, std::move(progress));
  Report report;
  logging([&] { report = reportOf(dx::compile(options_)); });
  if (!logFile_.empty())
    writeFile(logFile_, log_ + report.text);
  return report;
}

Report Compilation::calibrate(const Teller &tell, Progress progress) {
  ThreadLimit threads(threads_);
  start(tell, std::move(progress));
  Path table = std::exchange(options_.outputFolder, options_.outputFolder.parent_path());
  return reportOf(dx::calibrate(options_, table), table);
}

Subcommand compileCommand() {
  return {"compile",
          "-m MODEL.onnx [-c CONFIG.json] -o DIR [flags]",
          "Quantize a model, and write its program and its integer module",
          {},
          {"model_path", "output_dir"},
          quantizingFlags({"calibration_table", "export_qdq", "export_html", "gen_log"}),
          runCompile,
          ignoredCompileFlags(),
          dxComNames()};
}

Subcommand calibrateCommand() {
  return {"calibrate",
          "-m MODEL.onnx [-c CONFIG.json] -o TABLE [flags]",
          "Write a table of ranges and precisions, to edit and to compile from",
          {},
          {"model_path", "output_dir"},
          quantizingFlags({}),
          runCalibrate,
          {},
          dxComNames()};
}

} // namespace dx::cli
