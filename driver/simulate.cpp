#include "driver/simulate.h"

#include "support/error.h"
#include "support/parallel.h"
#include "targets/program.h"

#include <set>

namespace dx {

Performance Performance::of(const proto::Program &program, const Timing &timing) {
  const Target &target = program.target();
  auto cycles = static_cast<double>(std::max<int64_t>(timing.cycles, 1));
  auto macs = static_cast<double>(program.macs());
  auto peak =
      static_cast<double>(target.cores() * target.matrix_inputs() * target.matrix_outputs());
  return {.target = target.name(),
          .randomCalibration = program.random_calibration(),
          .cycles = timing.cycles,
          .fps = 1e6 * static_cast<double>(target.clock_mhz()) / cycles,
          .macs = program.macs(),
          .macUtilization = macs / peak / cycles,
          .int16MacShare = static_cast<double>(program.int16_macs()) / std::max(macs, 1.0),
          .dramBytes = timing.dramBytes};
}

std::unique_ptr<Simulator> loadSimulator(const Path &program) {
  proto::Program contents = readProgram(program);
  return concerning(program.string(),
                    [&] { return std::make_unique<Simulator>(std::move(contents)); });
}

SampleFiles samplesFor(const proto::Program &program, const Path &path, const Path &excluded) {
  return {{.path = path, .preprocessing = program.preprocessing(), .excluded = excluded},
          program.inputs()};
}

/// Each file's results go under its stem, or under its whole name if another file has that stem.
static std::vector<Path> resultPaths(const SampleFiles &samples, const Path &folder) {
  auto byStem = [](Path path) { return path.replace_extension(".npz"); };
  std::map<Path, int> uses;
  for (const SampleFiles::File &file : samples.files())
    ++uses[byStem(file.relative)];
  std::vector<Path> paths;
  std::set<Path> taken;
  for (const SampleFiles::File &file : samples.files())
    if (file.path.extension() == ".npz")
      taken.insert(std::filesystem::weakly_canonical(file.path));
  Path base = std::filesystem::weakly_canonical(std::filesystem::absolute(folder));
  for (const SampleFiles::File &file : samples.files()) {
    Path name =
        uses[byStem(file.relative)] == 1 ? byStem(file.relative) : Path(file.relative) += ".npz";
    if (!taken.insert(base / name).second)
      throw Error(std::format("the results of '{}' would overwrite '{}'", file.path.string(),
                              (folder / name).string()),
                  "that file is an input, or holds the results of another",
                  "choose another output folder");
    paths.push_back(folder / name);
  }
  return paths;
}

/// The outputs of a file's samples, joined along their first axes.
static std::string encodeResults(const Ports &ports, llvm::ArrayRef<std::vector<Tensor>> samples) {
  std::vector<NamedTensor> results;
  for (auto [index, port] : llvm::enumerate(ports)) {
    std::vector<Tensor> parts;
    for (const std::vector<Tensor> &outputs : samples)
      parts.push_back(samples.size() > 1 && outputs[index].rank() == 0 ? outputs[index].reshape({1})
                                                                       : outputs[index]);
    if (llvm::none_of(results,
                      [&](const NamedTensor &result) { return result.name == port.name(); }))
      results.push_back({port.name(), parts.size() == 1 ? parts[0] : concatenate(parts, 0)});
  }
  return encodeNpz(results);
}

SimulateResult simulate(const SimulateOptions &options) {
  std::unique_ptr<Simulator> simulator = loadSimulator(options.program);
  const proto::Program &program = simulator->program();
  SampleFiles samples = samplesFor(program, options.input, options.outputFolder);
  std::vector<Path> paths = resultPaths(samples, options.outputFolder);

  struct Pending {
    std::vector<std::vector<Tensor>> outputs;
    int64_t done = 0;
  };
  std::vector<Pending> pending(paths.size());
  std::vector<std::optional<Memory>> memories(threadCount());
  std::mutex mutex;
  int64_t done = 0;
  FileWriter writer;
  parallelFor(samples.size(), [&](int64_t sample, int worker) {
    std::optional<Memory> &memory = memories[worker];
    std::vector<Tensor> outputs =
        simulator->run(samples.load(sample), memory ? *memory : memory.emplace(program));
    size_t index = samples.fileOf(sample);
    const SampleFiles::File &file = samples.files()[index];
    std::unique_lock lock(mutex);
    if (options.progress)
      options.progress("Simulating", ++done, samples.size());
    pending[index].outputs.resize(file.count);
    pending[index].outputs[sample - file.first] = std::move(outputs);
    if (++pending[index].done < file.count)
      return;
    lock.unlock();
    writer.add(paths[index],
               encodeResults(program.outputs(), std::exchange(pending[index].outputs, {})));
  });
  writer.commit();
  return {samples.size(), std::ssize(paths), Performance::of(program, simulator->timing())};
}

} // namespace dx
