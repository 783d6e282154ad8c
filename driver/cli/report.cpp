#include "driver/cli/report.h"

#include "quant/calibration_table.h"
#include "support/error.h"
#include "targets/register_map.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/ConvertUTF.h"
#include "llvm/Support/Unicode.h"

#include <google/protobuf/json/json.h>

#include <bit>

namespace dx::cli {
namespace {

void addHost(Report &report, const Performance &run) {
  report.json.update(hostJsonOf(run));
  if (!run.hostNodes.empty())
    addLine(report, "Host",
            std::format("{} in {}, with {}", counted(std::ssize(run.hostNodes), "node"),
                        counted(run.hostGraphs, "crossing"), counted(run.hostMacs, "MAC")));
  for (const proto::HostGraph::Node &node : run.hostNodes)
    addLine(report, "", plain(std::format("{} ({}): {}", node.name(), node.op(), node.reason())));
}

std::string storageText(const proto::Port &port) {
  if (port.on_host())
    return std::format("{} on the host", nameOf(typeOf(port)));
  std::string scales = port.scale_size() == 1 ? std::format("scale {:.6g}, zero point {}",
                                                            port.scale(0), port.zero_point(0))
                                              : "a scale for each channel";
  std::string frames =
      port.frame_stride() == 0 ? "" : std::format(" + {:#x} a frame", port.frame_stride());
  return std::format("{}{} at {:#x}{}, {}", nameOf(storageOf(port)),
                     port.channels_last() ? " channels last" : "", port.address(), frames, scales);
}

void addPorts(Report &report, const char *label, const char *key, const Ports &ports) {
  for (const proto::Port &port : ports) {
    addLine(report, label,
            std::format("{} {}: {}", plain(port.name()), shapeText(portShape(port)),
                        storageText(port)));
    report.json[key].push_back({{"name", port.name()},
                                {"shape", port.shape()},
                                {"type", nameOf(typeOf(port))},
                                {"on_host", port.on_host()},
                                {"storage", nameOf(storageOf(port))},
                                {"channels_last", port.channels_last()},
                                {"address", port.address()},
                                {"frame_stride", port.frame_stride()},
                                {"scale", port.scale()},
                                {"zero_point", port.zero_point()},
                                {"offset", port.offset()}});
  }
}

} // namespace

std::string plain(const std::string &name) {
  std::string text;
  for (llvm::StringRef rest = name; !rest.empty();) {
    const llvm::UTF8 *next = rest.bytes_begin();
    llvm::UTF32 code = 0;
    bool valid = llvm::convertUTF8Sequence(&next, rest.bytes_end(), &code,
                                           llvm::strictConversion) == llvm::conversionOK;
    size_t length = valid ? next - rest.bytes_begin() : 1;
    text += valid && llvm::sys::unicode::isPrintable(static_cast<int>(code))
                ? rest.take_front(length)
                : "?";
    rest = rest.drop_front(length);
  }
  return text;
}

void addLine(Report &report, const char *label, const std::string &text) {
  report.text += std::format("{:13}{}\n", label, text);
}

void addPerformance(Report &report, const Performance &run) {
  addLine(report, "Time",
          run.cycles == 0
              ? "no cycles, as nothing runs on the NPU"
              : std::format(
                    "{}{} on {}, {:.1f} frames a second (modelled{})", counted(run.cycles, "cycle"),
                    run.frames > 1 ? " for " + counted(run.frames, "frame") : "", plain(run.target),
                    run.fps,
                    run.hostNodes.empty() ? "" : "; an upper bound, without the host's time"));
  addLine(report, "Work",
          std::format("{:.1f} million MACs at {:.1f}% of peak, {} of DRAM traffic",
                      static_cast<double>(run.macs) / 1e6, 100 * run.macUtilization,
                      bytesText(run.dramBytes)));

  report.json.update(jsonOf(run));
  addHost(report, run);
}

void addOutputs(Report &report, llvm::ArrayRef<OutputAgreement> outputs) {
  auto describe = [&](const char *label, const Agreement &agreement) -> Json {
    addLine(report, label,
            std::format("{}: SQNR {:.1f} dB, cosine {:.5f} against float", plain(agreement.name),
                        agreement.sqnrDb(), agreement.cosine()));
    return {
        {"name", agreement.name}, {"sqnr_db", agreement.sqnrDb()}, {"cosine", agreement.cosine()}};
  };
  report.json["outputs"] = Json::array();
  for (const OutputAgreement &output : outputs) {
    Json json = describe("Output", output.whole);
    json["parts"] = Json::array();
    for (const Agreement &part : output.parts)
      json["parts"].push_back(describe("  part", part));
    report.json["outputs"].push_back(json);
  }
}

static void addCalibration(Report &report, const CompileResult &result) {
  report.json.update({{"samples", result.samples},
                      {"calibration_method", result.method},
                      {"checked_samples", result.checkedSamples},
                      {"random_calibration", result.randomCalibration},
                      {"from_cache", result.fromCache}});
  if (!result.fromCache.empty())
    addLine(report, "Cache", std::format("gave the {}", result.fromCache));
  std::string checked = result.checkedSamples > 0
                            ? std::format(", and checked on {} of them", result.checkedSamples)
                            : "";
  addLine(report, "Calibration",
          result.samples == 0
              ? "not needed"
              : std::format("{}{} on {}{}", result.refined ? "refined " : "", result.method,
                            counted(result.samples, "sample"), checked));
  addOutputs(report, result.outputs);
}

Report reportOf(const CompileResult &result) {
  Report report{.json = {{"program", result.program}, {"module", result.module}}};
  addLine(report, "Compiled",
          std::format("{} and {}", result.program.string(), result.module.filename().string()));
  if (!result.qdq.empty()) {
    addLine(report, "Exported", result.qdq.string());
    report.json["qdq"] = result.qdq;
  }
  if (!result.report.empty()) {
    addLine(report, "Report", result.report.string());
    report.json["report"] = result.report;
  }
  addCalibration(report, result);
  if (result.plainCycles > 0) {
    double added = 100.0 * static_cast<double>(result.performance.cycles - result.plainCycles) /
                   static_cast<double>(result.plainCycles);
    addLine(report, "Precision",
            std::format("16 bits add {:.1f}% to the cycles, and take part in {:.1f}% of the MACs",
                        added, 100 * result.performance.int16MacShare));
    report.json["precision_cycles_percent"] = added;
  }
  addPerformance(report, result.performance);
  return report;
}

Report reportOf(const CompileResult &result, const Path &table) {
  Report report{.json = {{"table", table}, {"statistics", statisticsBeside(table)}}};
  addLine(report, "Calibrated",
          std::format("{} and {}", table.string(), statisticsBeside(table).filename().string()));
  addCalibration(report, result);
  return report;
}

Report reportOf(const SimulateResult &result, const Path &folder) {
  Report report{.json = {{"samples", result.samples}}};
  addLine(report, "Simulated",
          std::format("{}, into {} in {}", counted(result.samples, "sample"),
                      counted(result.files, "file"), folder.string()));
  bool isFloat = result.performance.target.empty();
  (isFloat ? addHost : addPerformance)(report, result.performance);
  return report;
}

Report reportOf(const ProgramSummary &summary) {
  Report report;
  addPorts(report, "Input", "inputs", summary.inputs);
  addPorts(report, "Output", "outputs", summary.outputs);
  addLine(report, "Memory",
          std::format("{} of constants and {} of activations in DRAM; tiled for {} of SRAM a core",
                      bytesText(summary.constantBytes), bytesText(summary.activationBytes),
                      bytesText(summary.sramBytes)));
  addLine(report, "Program",
          std::format("{} in {}", counted(summary.commands, "command"),
                      counted(summary.registerWrites, "register write")));
  report.json.update({{"constant_bytes", summary.constantBytes},
                      {"activation_bytes", summary.activationBytes},
                      {"sram_bytes", summary.sramBytes},
                      {"commands", summary.commands},
                      {"register_writes", summary.registerWrites},
                      {"layers", Json::array()}});
  addPerformance(report, summary.performance);
  report.text += "\nLayer  Engine  Cores  Commands  Nodes\n";
  for (auto [index, layer] : llvm::enumerate(summary.layers)) {
    int cores = std::popcount(layer.cores);
    report.text += std::format("{:5}  {:6}  {:5}  {:8}  {}\n", index, layer.engine, cores,
                               layer.commands, plain(llvm::join(layer.nodes, ", ")));
    report.json["layers"].push_back({{"nodes", layer.nodes},
                                     {"engine", layer.engine},
                                     {"cores", cores},
                                     {"commands", layer.commands}});
  }
  if (!summary.disassembly.empty()) {
    report.text += "\n" + llvm::join(summary.disassembly, "\n") + "\n";
    report.json["disassembly"] = summary.disassembly;
  }
  return report;
}

Report reportOf(llvm::ArrayRef<NodePlacement> nodes) {
  Report report{.json = {{"nodes", Json::array()}}};
  std::map<std::pair<Place, std::string>, int64_t> counts;
  std::string problems;
  for (const NodePlacement &node : nodes) {
    ++counts[{node.place, node.type}];
    if (!node.reason.empty())
      problems += std::format("{} ({}): {}\n", plain(node.name), plain(node.type), node.reason);
    report.json["nodes"].push_back({{"name", node.name},
                                    {"op", node.type},
                                    {"place", nameOf(node.place)},
                                    {"reason", node.reason}});
  }
  report.text = "Place        Nodes  Op\n";
  for (const auto &[kind, count] : counts)
    report.text += std::format("{:11}  {:5}  {}\n", nameOf(kind.first), count, plain(kind.second));
  report.text += "\n" + (problems.empty() ? "The whole model runs on the NPU.\n" : problems);
  return report;
}

Report reportOf(llvm::ArrayRef<OpSupport> ops) {
  Report report{"| Op | Runs | Integers | Limits |\n|---|---|---|---|\n",
                {{"operators", Json::array()}}};
  std::vector<std::string> onHost;
  for (const OpSupport &op : ops) {
    if (op.place == Place::Host)
      onHost.push_back(std::format("`{}`", op.type));
    else
      report.text += std::format("| `{}` | {} | {} | {} |\n", op.type,
                                 op.place == Place::Npu ? "NPU" : "folds away",
                                 op.integers ? "yes" : "", op.limits);
    report.json["operators"].push_back({{"op", op.type},
                                        {"place", nameOf(op.place)},
                                        {"integers", op.integers},
                                        {"limits", op.limits}});
  }
  auto isLowered = [](const OpSupport &op) {
    return op.place == Place::Npu && !llvm::is_contained(op.type, '.');
  };
  report.text += std::format("\nSo {} of ONNX's own ops lower to the NPU. These run on the host, "
                             "if ONNX Runtime has them:\n\n{}.\n",
                             llvm::count_if(ops, isLowered), llvm::join(onHost, ", "));
  return report;
}

Report reportOf(const Target &target) {
  std::string json;
  if (!google::protobuf::json::MessageToJsonString(target, &json,
                                                   {.preserve_proto_field_names = true})
           .ok())
    throw Error("cannot write the target as JSON");
  std::string figures =
      std::format("## {}\n\n{} at {} MHz, each with a {} x {} matrix engine, {} and {} of SRAM.\n",
                  plain(target.name()), counted(target.cores(), "core"), target.clock_mhz(),
                  target.matrix_inputs(), target.matrix_outputs(),
                  counted(target.vector_lanes(), "vector lane"), bytesText(target.sram_bytes()));
  return {figures + registerReference(target), Json::parse(json)};
}

} // namespace dx::cli
