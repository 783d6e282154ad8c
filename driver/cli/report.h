// What the commands print: a summary for a person, and the same for a script.
#pragma once

#include "driver/compile.h"
#include "driver/inspect.h"
#include "driver/validate.h"

#include <nlohmann/json.hpp>

namespace dx::cli {

using Json = nlohmann::ordered_json;

struct Report {
  std::string text;
  Json json = Json::object();
};

Report reportOf(const CompileResult &result);
Report reportOf(const SimulateResult &result, const Path &folder);
Report reportOf(const ValidateResult &result);
Report reportOf(const ProgramSummary &summary);
Report reportOf(llvm::ArrayRef<NodePlacement> nodes);
Report reportOf(llvm::ArrayRef<OpSupport> ops);
Report reportOf(const Target &target);

} // namespace dx::cli
