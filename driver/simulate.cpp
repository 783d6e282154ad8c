#include "driver/simulate.h"

#include "driver/pipeline.h"

#include "interpreter/interpreter.h"
#include "support/error.h"
#include "support/parallel.h"
#include "targets/program.h"

#include <set>

namespace dx {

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

/// Has `run(batch, worker)` give the outputs of each batch's samples, and writes them.
static SimulateResult
runSamples(const SimulateOptions &options, const SampleFiles &samples, const Ports &ports,
           int64_t frames,
           llvm::function_ref<std::vector<Simulator::Tensors>(const Batch &, int)> run) {
  std::vector<Path> paths = resultPaths(samples, options.outputFolder);
  struct Pending {
    std::vector<std::vector<Tensor>> outputs;
    int64_t done = 0;
  };
  std::vector<Pending> pending(paths.size());

  std::mutex mutex;
  int64_t done = 0;
  FileWriter writer;
  auto collect = [&](int64_t sample, std::vector<Tensor> outputs) {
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
               encodeNpz(joinResults(ports, std::exchange(pending[index].outputs, {}))));
  };
  parallelFor(ceilDiv(samples.size(), frames), [&](int64_t index, int worker) {
    Batch batch = Batch::load(samples, index, frames);
    std::vector<Simulator::Tensors> outputs = run(batch, worker);
    for (int64_t frame = 0; frame < std::ssize(batch.inputs); ++frame)
      collect(batch.first + frame, std::move(outputs[frame]));
  });
  writer.commit();
  return {samples.size(), std::ssize(paths)};
}

SimulateResult simulate(const SimulateOptions &options) {
  Runner runner(options.program);
  Performance performance = runner.performance();
  SimulateResult result =
      runSamples(options, runner.samplesAt(options.input, options.outputFolder), runner.outputs(),
                 performance.frames, [&](const Batch &batch, int) { return runner.run(batch); });
  result.performance = performance;
  return result;
}

SimulateResult simulateFloat(const SimulateOptions &options) {
  OnnxModel model = OnnxModel::read(options.program);
  return concerning(options.program.string(), [&] {
    Pipeline pipeline(std::move(model), {options.shapes});
    pipeline.runFloatPasses();
    Interpreter interpreter(pipeline.function());
    std::vector<Interpreter::Workspace> workspaces(threadCount());
    SimulateResult result = runSamples(
        options, {{.path = options.input, .excluded = options.outputFolder}, interpreter.inputs()},
        interpreter.outputs(), /*frames=*/1, [&](const Batch &batch, int worker) {
          return concerning(batch.names[0], [&] {
            return std::vector<Simulator::Tensors>{
                interpreter.run(batch.inputs[0], workspaces[worker])};
          });
        });
    for (auto op : pipeline.function().getOps<npu::HostOp>())
      result.performance.addHostGraph(npu::hostGraphOf(op));
    return result;
  });
}

} // namespace dx
