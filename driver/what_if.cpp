#include "driver/what_if.h"

#include "driver/compile.h"
#include "driver/stages.h"
#include "frontend/onnx/cut.h"
#include "runtime/ports.h"
#include "support/error.h"

#include "llvm/ADT/SetOperations.h"

#include <google/protobuf/text_format.h>

#include <set>

namespace dx {
namespace {

/// A few samples give ranges of the same kinds as many.
constexpr int64_t kSamples = 8;

Target changed(Target target, Change change) {
  if (change == Change::FasterDram)
    target.set_dram_bytes_per_cycle(2 * target.dram_bytes_per_cycle());
  if (change == Change::NoLatency)
    target.set_dram_latency(0);
  if (change == Change::ShorterBursts)
    target.set_dram_burst_bytes(ceilDiv(target.dram_burst_bytes(), 4));
  if (change == Change::MoreLanes)
    target.set_vector_lanes(2 * target.vector_lanes());
  if (change == Change::MoreSram)
    target.set_sram_bytes(2 * target.sram_bytes());
  return target;
}

Trial compare(Change change, const Performance &before, const Performance &after) {
  return {change, after.frames, after.cycles,
          1 - shareOf(after.cycles * before.frames, before.cycles * after.frames),
          std::ssize(after.hostNodes)};
}

class Trials {
public:
  Trials(const Profile &profile, const ProfileOptions &options)
      : profile_(profile), program_(profile.run.program), options_(options) {}

  Trial run(Change change) {
    switch (change) {
    case Change::Int8:
    case Change::AggressivePartitioning:
      return recompile(change);
    case Change::MoreSram:
    case Change::Throughput:
    case Change::FullSearch:
      return compare(change, profile_.performance, reschedule(change));
    default:
      return compare(change, profile_.performance, retime(change));
    }
  }

private:
  Performance retime(Change change) const {
    // Timing needs no constants.
    proto::Program program;
    *program.mutable_target() = changed(program_.target(), change);
    Performance run = profile_.performance;
    run.cycles = timeProgram(program, profile_.run.instructions).cycles;
    return run;
  }

  /// The passes take a target by its file.
  std::string fileFor(const Target &target) {
    std::string text;
    if (!google::protobuf::TextFormat::PrintToString(target, &text))
      throw Error("cannot write the target as text");
    return folder().write("target.textproto", text);
  }

  const TemporaryFolder &folder() { return folder_ ? *folder_ : folder_.emplace(); }

  Performance reschedule(Change change) {
    Pipeline module(options_.program, program_);
    proto::Program program =
        generate(module, {fileFor(changed(program_.target(), change)),
                          change == Change::Throughput || profile_.performance.frames > 1,
                          change != Change::FullSearch && program_.greedy_schedule()});
    return Performance::of(program, timeProgram(program, decode(program)));
  }

  void checkModel() const {
    const char *otherWay = "compile it both ways, and use 'dx_com diff'";
    if (program_.ppu())
      throw Error("the program has a 'ppu', whose config it does not hold", "", otherWay);
    if (options_.model.empty())
      throw Error("it needs the model; give -m MODEL.onnx");
    OnnxModel model = OnnxModel::read(options_.model);
    std::vector<std::string> inputs = namesOf(model.proto.graph().input());
    if (model.hash != program_.model_hash() ||
        namesOf(model.proto.graph().output()) != namesOf(program_.outputs()) ||
        !llvm::set_is_subset(namesOf(program_.inputs()), std::set(inputs.begin(), inputs.end())))
      throw Error("the program is not the whole of that model", "", otherWay);
  }

  /// As the program was compiled, as far as it says.
  CompileOptions optionsOfProgram() {
    CompileOptions options{.model = options_.model,
                           .outputFolder = folder().path(),
                           .target = fileFor(program_.target()),
                           .optLevel = program_.greedy_schedule() ? 0 : 1,
                           .recipe = {.skipped = {Recipe::Method::Rounding}},
                           .randomCalibration = options_.input.empty(),
                           .aggressivePartitioning = program_.aggressive_partitioning(),
                           .optimize = profile_.performance.frames > 1 ? Optimize::Throughput
                                                                       : Optimize::Latency};
    options.config.samples = {
        .path = options_.input, .preprocessing = program_.preprocessing(), .limit = kSamples};
    for (const proto::Port &input : program_.inputs())
      options.config.inputs[input.name()] = portShape(input);
    return options;
  }

  Trial recompile(Change change) {
    checkModel();
    CompileOptions options = optionsOfProgram();
    options.recipe.precision = Recipe::Precision::Int8;
    Performance narrow = compile(options).performance;
    if (change == Change::Int8)
      return compare(change, profile_.performance, narrow);
    // The program's own precisions cannot be had again, so both sides have 8 bits.
    options.aggressivePartitioning = true;
    return compare(change, narrow, compile(options).performance);
  }

  const Profile &profile_;
  const proto::Program &program_;
  const ProfileOptions &options_;
  std::optional<TemporaryFolder> folder_;
};

} // namespace

std::vector<Trial> tryChanges(llvm::ArrayRef<Finding> findings, const Profile &profile,
                              const ProfileOptions &options, std::vector<std::string> &notes) {
  std::set<Change> changes;
  for (const Finding &finding : findings)
    changes.insert(finding.changes.begin(), finding.changes.end());
  Trials trials(profile, options);
  std::vector<Trial> results;
  for (auto [done, change] : llvm::enumerate(changes)) {
    try {
      results.push_back(trials.run(change));
    } catch (const Error &error) {
      notes.push_back(std::format("{} was not tried: {}", nameOf(change), error.what()));
    }
    if (options.progress)
      options.progress("Trying changes", static_cast<int64_t>(done) + 1, std::ssize(changes));
  }
  return results;
}

} // namespace dx
