#include "driver/profile.h"

#include "driver/validate.h"
#include "driver/what_if.h"
#include "profiler/diff.h"
#include "profiler/report.h"
#include "support/error.h"
#include "targets/program.h"

#include "llvm/ADT/StringMap.h"

namespace dx {
namespace {

/// Gives each layer the errors of its result: the last tensor that starts at its node, or else
/// passes it.
void addErrors(Profile &profile, std::vector<LayerError> errors) {
  std::ranges::sort(errors, std::greater(), &LayerError::position);
  llvm::StringMap<const LayerError *> byNode;
  for (const LayerError &error : errors)
    if (!error.nodes.empty())
      byNode.try_emplace(error.nodes[0], &error);
  for (const LayerError &error : errors)
    for (const std::string &node : error.nodes)
      byNode.try_emplace(node, &error);
  for (LayerProfile &layer : profile.layers) {
    if (const LayerError *error = byNode.lookup(layer.name)) {
      layer.sqnrDb = error->own.sqnrDb();
      layer.accumulatedSqnrDb = error->accumulated.sqnrDb();
    }
  }
}

void measureErrors(Profile &profile, const ProfileOptions &options,
                   std::vector<std::string> &notes) {
  ValidateResult result = validate({.program = options.program,
                                    .model = options.model,
                                    .input = options.input,
                                    .layers = true,
                                    .progress = options.progress});
  llvm::append_range(notes, result.notes);
  if (result.mismatch)
    notes.emplace_back(
        "the simulator is not bit-exact with the integer module; see 'dx_com validate'");
  addErrors(profile, result.layers);
}

void writeFiles(const ProfileOptions &options, const Profile &profile, ProfileResult &result) {
  Counters counters = countersOf(profile.run);
  FileWriter files;
  auto named = [&](const char *name) {
    return result.files.emplace_back(options.outputFolder / name);
  };
  files.add(named(kReportName), reportPage(result.profile, profile.run, counters));
  files.add(
      named(options.trace.gzip ? "trace.json.gz" : "trace.json"),
      [&](llvm::raw_ostream &stream) { writeTrace(stream, profile, counters, options.trace); });
  files.add(named("profile.json"), textOf(result.profile, 2) + "\n");
  files.commit();
}

Json profileAt(const Path &path) {
  if (path.extension() != ".json")
    return profile({.program = path}).profile;
  auto file = readFile(path, "profile");
  try {
    Json profile = Json::parse(file->getBuffer());
    // What it lacks is found now, when its name is known.
    diffOf(profile, profile);
    return profile;
  } catch (const Json::exception &error) {
    throw Error(std::format("'{}' is not a profile", path.string()), error.what(),
                "give a .npu file, or the profile.json that 'dx_com profile' wrote");
  }
}

} // namespace

ProfileResult profile(const ProfileOptions &options) {
  proto::Program program = readProgram(options.program);
  Run run = concerning(options.program.string(), [&] { return Run(program); });
  Profile profile(run);
  for (const auto &[name, patterns] : options.regions)
    profile.addRegion(name, patterns);
  // A wrong pattern is told before the slow work.
  profile.layersMatching(options.trace.nodes);

  ProfileResult result{.performance = profile.performance};
  if (program.macs() > 0 &&
      llvm::all_of(run.layers, [](const Run::Layer &layer) { return layer.macs == 0; }))
    result.notes.emplace_back("an earlier version compiled this program, so its layers show no "
                              "MACs; compile it again to see them");
  if (!options.input.empty() && !run.layers.empty())
    measureErrors(profile, options, result.notes);
  Advice advice = advise(profile);
  if (options.whatIf)
    advice.trials = tryChanges(advice.findings, profile, options, result.notes);
  result.profile = jsonOf(options.program.filename(), profile, advice);
  if (!options.outputFolder.empty())
    writeFiles(options, profile, result);
  if (options.keepsPage)
    result.page = reportPage(result.profile, run, countersOf(run));
  return result;
}

std::string reportPageOf(const Path &path, const proto::Program &program) {
  Run run(program);
  Profile profile(run);
  return reportPage(jsonOf(path.filename(), profile, advise(profile)), run, countersOf(run));
}

Json diff(const Path &a, const Path &b) {
  Json first = profileAt(a);
  return diffOf(first, profileAt(b));
}

} // namespace dx
