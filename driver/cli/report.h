// What the commands print: a summary for a person, and the same for a script.
#pragma once

#include "driver/agreement.h"
#include "driver/compile.h"
#include "driver/gates.h"
#include "driver/inspect.h"
#include "driver/profile.h"
#include "profiler/json.h"
#include "support/text.h"

namespace dx::cli {

struct Report {
  std::string text;
  Json json = Json::object();
};

/// A name from a user's file, with nothing in it that a terminal would act on.
std::string plain(const std::string &name);
void addLine(Report &report, const char *label, const std::string &text);
void addPerformance(Report &report, const Performance &run);
void addOutputs(Report &report, llvm::ArrayRef<OutputAgreement> outputs);

Report reportOf(const CompileResult &result);
Report reportOf(const CompileResult &result, const Path &table);
Report reportOf(const SimulateResult &result, const Path &folder);
Report reportOf(const ValidateResult &result, llvm::ArrayRef<Gate> gates);
Report reportOf(const ProfileResult &result, const ProfileOptions &options);

Report reportOf(const ProgramSummary &summary);
Report reportOf(llvm::ArrayRef<NodePlacement> nodes);
Report reportOf(llvm::ArrayRef<OpSupport> ops);
Report reportOf(const Target &target);

} // namespace dx::cli
