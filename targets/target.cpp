#include "targets/target.h"

#include "support/error.h"
#include "support/files.h"
#include "targets/text_format.h"

#include "llvm/ADT/StringExtras.h"

#include <map>

namespace dx {
namespace {

const std::map<std::string, std::string_view> &builtinFiles() {
  static const std::map<std::string, std::string_view> files = {
#include "targets/builtin_files.inc"
  };
  return files;
}

void parseText(std::string_view text, google::protobuf::Message &message) {
  if (std::optional<std::string> error = parseTextFormat(text, message))
    throw Error("not a target description", *error, "follow the example in docs/npu.md");
}

Target parseTarget(std::string_view text) {
  Target target;
  parseText(text, target);
  if (!target.has_register_map()) {
    auto map = builtinFiles().find(target.register_map_of() + "/registers.textproto");
    if (map == builtinFiles().end())
      throw Error("the target has no register map", "",
                  "give a register_map, or share one with register_map_of: \"m1\"");
    parseText(map->second, *target.mutable_register_map());
  }
  checkTarget(target);
  return target;
}

} // namespace

std::vector<std::string> builtinTargets() {
  std::vector<std::string> names;
  for (const auto &[path, text] : builtinFiles())
    if (Path(path).stem() == "target")
      names.push_back(Path(path).parent_path());
  return names;
}

Target loadTarget(const std::string &nameOrPath) {
  if (auto file = builtinFiles().find(nameOrPath + "/target.textproto");
      file != builtinFiles().end())
    return parseTarget(file->second);
  if (!std::filesystem::exists(nameOrPath))
    throw Error(
        std::format("unknown target '{}'", nameOrPath),
        "it is neither a built-in target nor a file",
        std::format("choose from {}, or name a target file", llvm::join(builtinTargets(), ", ")));
  auto file = readFile(nameOrPath, "target");
  return concerning(nameOrPath, [&] { return parseTarget(file->getBuffer()); });
}

void checkTarget(const Target &target) {
  auto check = [](const char *name, int64_t value, int64_t low, int64_t high) {
    if (value < low || value > high)
      throw Error(std::format("the target's {} is {}", name, value), "",
                  std::format("set it between {} and {}", low, high));
  };
  check("cores", target.cores(), 1, kMaxCores);
  check("clock_mhz", target.clock_mhz(), 1, 1 << 20);
  check("matrix_inputs", target.matrix_inputs(), 1, 4096);
  check("matrix_outputs", target.matrix_outputs(), 1, 4096);
  check("vector_lanes", target.vector_lanes(), 1, 4096);
  check("sram_bytes", target.sram_bytes(), 4096, 1 << 28);
  check("dram_bytes", target.dram_bytes(), 4096, int64_t{1} << 32);
  check("dram_bytes_per_cycle", target.dram_bytes_per_cycle(), 1, 1 << 16);
  check("dram_latency", target.dram_latency(), 0, 1 << 20);
  check("dram_burst_bytes", target.dram_burst_bytes(), 1, 4096);
}

} // namespace dx
