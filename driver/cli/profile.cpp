// The commands `profile` and `diff`.
#include "driver/profile.h"

#include "driver/cli/commands.h"
#include "driver/cli/progress.h"
#include "support/parallel.h"

#include "llvm/ADT/StringExtras.h"

#include <gflags/gflags.h>

#include <iostream>

DECLARE_string(model_path);
DECLARE_string(output_dir);
DECLARE_string(input);
DECLARE_int32(threads);
DEFINE_bool(what_if, false, "try the remedies, and measure what each gains");
DEFINE_string(regions, "", "names for groups of nodes, as NAME=PATTERN,... with * in a pattern");
DEFINE_string(trace_nodes, "", "patterns of the nodes to keep in the trace, with commas between");
DEFINE_string(trace_engines, "", "any of load, store, matrix and vector, to keep in the trace");
DEFINE_bool(gzip, false, "write trace.json.gz");

namespace dx::cli {
namespace {

constexpr size_t kLayersShown = 15;
constexpr size_t kLayersInFinding = 3;

std::string nameIn(const Json &json) { return plain(json.get<std::string>()); }
std::string numberIn(const Json &json) { return withCommas(std::llround(json.get<double>())); }

/// Breaks a paragraph into indented lines.
std::string wrapped(const std::string &text) {
  constexpr size_t width = 100;
  std::string lines;
  std::string line = "  ";
  for (llvm::StringRef word : llvm::split(text, ' ')) {
    if (line.size() + word.size() >= width)
      lines += std::exchange(line, "  ") + "\n";
    line += " " + word.str();
  }
  return lines + line + "\n";
}

void addLayers(Report &report, const Json &profile) {
  std::vector<Json> layers = profile["layers"];
  std::ranges::stable_sort(layers, std::greater(),
                           [](const Json &layer) { return layer["cycles"].get<int64_t>(); });
  bool hasErrors =
      llvm::any_of(layers, [](const Json &layer) { return layer.contains("sqnr_db"); });
  auto addRow = [&](const Json &cycles, const std::string &rest) {
    report.text += std::format("{:>12}  {:>6}  {}\n", numberIn(cycles),
                               percentText(shareOf(cycles, profile["cycles"])), rest);
  };
  report.text += std::format(
      "\n      Cycles   Share  Million MACs  Of peak  DRAM bytes  Precision  Bound by   {}Layer\n",
      hasErrors ? "SQNR dB  " : "");
  for (const Json &layer : llvm::ArrayRef(layers).take_front(kLayersShown)) {
    std::string error =
        layer.contains("sqnr_db") ? std::format("{:.1f}", layer["sqnr_db"].get<double>()) : "";
    addRow(layer["cycles"],
           std::format("{:12.1f}  {:>7}  {:>10}  {:9}  {:9}  {}{}",
                       layer["macs"].get<double>() / 1e6, percentText(layer["utilization"]),
                       bytesText(layer["dram_bytes"]), nameIn(layer["precision"]),
                       nameIn(layer["bound"]), hasErrors ? std::format("{:>7}  ", error) : "",
                       nameIn(layer["name"])));
  }
  int64_t rest = 0;
  for (const Json &layer : llvm::drop_begin(layers, std::min(layers.size(), kLayersShown)))
    rest += layer["cycles"].get<int64_t>();
  if (layers.size() > kLayersShown)
    addRow(rest,
           "in " + counted(static_cast<int64_t>(layers.size() - kLayersShown), "other layer"));
  for (const Json &wait : profile["waits"])
    if (wait["cycles"] > 0)
      addRow(wait["cycles"], "in waits: " + nameIn(wait["cause"]));
  report.text += profile["regions"].empty() ? "" : "\n";
  for (const Json &region : profile["regions"])
    addRow(region["cycles"], std::format("in the region {}, of {}", nameIn(region["name"]),
                                         counted(std::ssize(region["layers"]), "layer")));
}

std::string trialText(const Json &trial, const Json &profile) {
  double gain = trial["gain"];
  std::string text = std::format("Measured with {}: {} {} cycles a frame", nameIn(trial["change"]),
                                 percentText(std::abs(gain)), gain < 0 ? "more" : "fewer");
  if (trial["frames"] != profile["frames"])
    text += std::format(", but results come after {} cycles, {} at a time",
                        numberIn(trial["cycles"]), numberIn(trial["frames"]));
  if (trial["host_ops"] != profile["host_ops"])
    text += std::format(", and {} on the host", counted(trial["host_ops"], "node"));
  return text;
}

void addAdvice(Report &report, const Json &profile, bool hasTrials) {
  for (auto [rank, finding] : llvm::enumerate(profile["advice"])) {
    std::vector<std::string> layers = finding["layers"];
    std::string more = layers.size() > kLayersInFinding
                           ? std::format(" and {} more", layers.size() - kLayersInFinding)
                           : "";
    report.text += std::format("\n{}. {}: an estimated {} cycles at stake ({})\n", rank + 1,
                               nameIn(finding["title"]), numberIn(finding["cycles"]),
                               percentText(shareOf(finding["cycles"], profile["cycles"])));
    report.text += "   In " +
                   plain(llvm::join(llvm::ArrayRef(layers).take_front(kLayersInFinding), ", ")) +
                   more + "\n";
    report.text +=
        wrapped(nameIn(finding["evidence"])) + wrapped("Remedy: " + nameIn(finding["remedy"]));
    for (const Json &trial : finding["trials"])
      report.text += wrapped(trialText(trial, profile));
  }
  if (profile["advice"].empty())
    report.text += "\nThe advisor found nothing to change.\n";
  else if (!hasTrials)
    report.text += "\nAdd --what_if to measure what the remedies gain.\n";
}

std::vector<Engine> givenEngines() {
  constexpr std::array all = {Engine::Load, Engine::Store, Engine::Matrix, Engine::Vector};
  std::vector<Engine> engines;
  for (const std::string &name : listOf(FLAGS_trace_engines)) {
    const auto *engine = llvm::find_if(all, [&](Engine one) { return nameOf(one) == name; });
    if (engine == all.end())
      throw UsageError(std::format("--trace_engines has no '{}'", name), "",
                       "choose from load, store, matrix and vector");
    engines.push_back(*engine);
  }
  return engines;
}

int runProfile(const Arguments &arguments) {
  ThreadLimit threads(FLAGS_threads);
  ProfileOptions options = givenProfile(arguments);
  ProfileResult result = profile(options);
  for (const std::string &note : result.notes) {
    std::cerr << "note: ";
    for (llvm::StringRef line : llvm::split(note, '\n'))
      std::cerr << plain(line.str()) << "\n";
  }
  print(reportOf(result, options));
  return 0;
}

/// Such as "int8 to int16", if the two sides differ.
std::string changeText(const Json &row, const char *key) {
  const Json &a = row["a"][key];
  const Json &b = row["b"][key];
  return a == b || a.is_null() || b.is_null() ? ""
                                              : std::format("; {} to {}", nameIn(a), nameIn(b));
}

std::string rowName(const Json &row) {
  size_t a = row["a"]["layers"].size();
  size_t b = row["b"]["layers"].size();
  std::string notes =
      a == 0      ? "; only in B"
      : b == 0    ? "; only in A"
      : a + b > 2 ? std::format("; {} against {}", counted(static_cast<int64_t>(a), "layer"), b)
                  : "";
  notes += changeText(row, "precision") + changeText(row, "bound");
  return nameIn(row["name"]) + (notes.empty() ? "" : " (" + notes.substr(2) + ")");
}

std::string totalsText(const Json &diff) {
  std::string text = std::format("{:24}{:>16}{:>16}{:>10}\n", "For one frame", "A", "B", "Change");
  for (auto [label, key] : {std::pair("Cycles", "cycles"),
                            {"  of them in waits", "wait_cycles"},
                            {"MACs", "macs"},
                            {"DRAM bytes", "dram_bytes"},
                            {"Commands", "commands"},
                            {"Nodes on the host", "host_ops"},
                            {"Modelled frames a second", "fps"}}) {
    double a = diff["a"][key];
    double b = diff["b"][key];
    text += std::format("{:24}{:>16}{:>16}{:>10}\n", label, numberIn(a), numberIn(b),
                        a == b || a == 0 ? "" : std::format("{:+.1f}%", 100 * (b / a - 1)));
  }
  if (diff["a"]["host_ops"] > 0 || diff["b"]["host_ops"] > 0)
    text += "With nodes on the host, frames a second are an upper bound.\n";
  return text;
}

std::string pairText(const Json &row, const char *figure) {
  double change = row["b"][figure].get<double>() - row["a"][figure].get<double>();
  return std::format("{:>12}{:>12}  ", numberIn(row["a"][figure]),
                     (change > 0 ? "+" : "") + numberIn(change));
}

int runDiff(const Arguments &arguments) {
  Report report{.json = diff(arguments.operands[0], arguments.operands[1])};
  const Json &json = report.json;
  for (auto [side, path] : llvm::zip(std::array{"a", "b"}, arguments.operands))
    addLine(
        report, llvm::StringRef(side).upper().c_str(),
        plain(std::format("{} on {}{}", path, nameIn(json[side]["target"]),
                          json[side]["random_calibration"] == true ? ", for timing only" : "")));
  report.text += "\n" + totalsText(json);
  std::string rows;
  for (const Json &row :
       llvm::ArrayRef(json["layers"].get_ref<const Json::array_t &>()).take_front(kLayersShown))
    if (row["a"] != row["b"])
      rows += pairText(row, "busy_cycles") + pairText(row, "cycles") + rowName(row) + "\n";
  report.text += rows.empty()
                     ? "\nNo layer's cycles differ.\n"
                     : "\n   Busy in A      Change  Charged in A      Change  Layer\n" + rows;
  print(report);
  return 0;
}

} // namespace

ProfileOptions givenProfile(const Arguments &arguments) {
  if (!FLAGS_input.empty() && FLAGS_model_path.empty())
    throw UsageError("--input needs -m", "errors are measured against the float model",
                     "give -m MODEL.onnx, or leave out --input");
  ProfileOptions options{.program = arguments.operands[0],
                         .outputFolder = FLAGS_output_dir,
                         .model = FLAGS_model_path,
                         .input = FLAGS_input,
                         .whatIf = FLAGS_what_if,
                         .trace = {listOf(FLAGS_trace_nodes), givenEngines(), FLAGS_gzip},
                         .progress = progressBar()};
  for (const std::string &entry : listOf(FLAGS_regions)) {
    auto [name, pattern] = llvm::StringRef(entry).split('=');
    if (name.empty() || pattern.empty())
      throw UsageError(std::format("--regions cannot have '{}'", entry), "",
                       "write NAME=PATTERN, such as 'head=/model.22/*', with commas between");
    auto region = llvm::find_if(
        options.regions, [wanted = name](const auto &known) { return known.first == wanted; });
    (region == options.regions.end() ? options.regions.emplace_back(name.str(), 0) : *region)
        .second.push_back(pattern.str());
  }
  return options;
}

Report reportOf(const ProfileResult &result, const ProfileOptions &options) {
  Report report;
  if (!result.files.empty())
    addLine(report, "Profiled",
            std::format("into {}, {} and {}", result.files[0].string(),
                        result.files[1].filename().string(), result.files[2].filename().string()));
  addPerformance(report, result.performance);
  const Json &busy = result.profile["busy"];
  addLine(report, "Busy",
          std::format("matrix engine {}, vector engine {}, DRAM {}", percentText(busy["matrix"]),
                      percentText(busy["vector"]), percentText(busy["dram"])));
  addLayers(report, result.profile);
  addAdvice(report, result.profile, options.whatIf);
  return {report.text, result.profile};
}

Subcommand profileCommand() {
  return {"profile",
          "PROGRAM.npu -o DIR [flags]",
          "Show where a program's cycles go, and what to do about it",
          {"a program"},
          {"output_dir"},
          {"what_if", "model_path", "input", "regions", "trace_nodes", "trace_engines", "gzip",
           "threads", "json"},
          runProfile};
}

Subcommand diffCommand() {
  return {"diff",
          "A.npu B.npu [flags]",
          "Compare two programs, or their profile.json files, layer by layer",
          {"two programs", "a second program"},
          {},
          {"json"},
          runDiff};
}

} // namespace dx::cli
