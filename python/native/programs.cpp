#include "python/native/bindings.h"
#include "support/parallel.h"

DECLARE_int32(threads);

namespace dx::python {
namespace {

nb::list listFrom(const Ports &ports) {
  nb::list list;
  for (const proto::Port &port : ports)
    list.append(nb::make_tuple(textFrom(port.name()), DimsRef(portShape(port)).vec(),
                               textFrom(nameOf(typeOf(port)))));
  return list;
}

nb::list listFrom(llvm::ArrayRef<std::string> lines) {
  nb::list list;
  for (const std::string &line : lines)
    list.append(textFrom(line));
  return list;
}

nb::list listFrom(llvm::ArrayRef<Tensor> tensors) {
  nb::list list;
  for (const Tensor &tensor : tensors)
    list.append(arrayFrom(tensor));
  return list;
}

nb::dict resultsOf(int threads, llvm::function_ref<std::vector<NamedTensor>(Call &)> compute) {
  Call call;
  std::vector<NamedTensor> results;
  call.run([&] {
    ThreadLimit limit(threads);
    results = compute(call);
  });
  nb::dict arrays;
  for (const auto &[name, tensor] : results)
    arrays[textFrom(name)] = arrayFrom(tensor);
  return arrays;
}

nb::dict runArrays(const Runner &runner, const nb::dict &arrays, int threads) {
  std::vector<NamedTensor> inputs;
  for (auto [name, array] : arrays)
    inputs.push_back({nb::cast<std::string>(name), tensorFrom(array)});
  return resultsOf(threads, [&](Call &call) {
    return runner.run(SampleArrays(inputs, runner.inputs()), call.progress());
  });
}

nb::dict runImage(const Runner &runner, nb::handle pixels, int threads) {
  Tensor image = tensorFrom(pixels);
  return resultsOf(threads, [&](Call &) { return runner.runImage(image); });
}

nb::dict runImageFile(const Runner &runner, const Path &path, int threads) {
  return resultsOf(threads, [&](Call &) {
    return concerning(path.string(), [&] { return runner.runImage(readImage(path)); });
  });
}

template <class Options, class Result>
Result runCommand(Call &call, Options &options, int threads, Result (*work)(const Options &)) {
  options.progress = call.progress();
  Result result;
  call.run([&] {
    ThreadLimit limit(threads);
    result = work(options);
  });
  return result;
}

nb::tuple runValidate(const Words &words, const nb::list &kernels,
                      const std::optional<nb::callable> &sink) {
  auto [options, threads] = withFlags("validate", words, [](const cli::Arguments &arguments) {
    return std::pair(cli::givenValidation(arguments), FLAGS_threads);
  });
  Call call;
  options.kernels = kernelsFrom(kernels, call);
  if (sink)
    options.sink = [&](llvm::ArrayRef<Tensor> real, llvm::ArrayRef<Tensor> simulated) {
      call.callBack([&] { (*sink)(listFrom(real), listFrom(simulated)); });
    };
  ValidateResult result = runCommand(call, options, threads, validate);
  return nb::make_tuple(tupleFrom(cli::reportOf(result, {})), listFrom(result.notes));
}

nb::tuple runProfile(const Words &words, bool writes) {
  auto [options, threads] = withFlags("profile", words, [](const cli::Arguments &arguments) {
    return std::pair(cli::givenProfile(arguments), FLAGS_threads);
  });
  options.keepsPage = true;
  if (!writes)
    options.outputFolder.clear();
  Call call;
  ProfileResult result = runCommand(call, options, threads, profile);
  return nb::make_tuple(tupleFrom(cli::reportOf(result, options)), listFrom(result.notes),
                        textFrom(result.page));
}

} // namespace

void bindPrograms(nb::module_ &module) {
  using Released = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<Path>(), Released())
      .def(
          "prepare", [](const Runner &self) { self.simulator(); }, Released())
      .def("inputs", [](const Runner &self) { return listFrom(self.inputs()); })
      .def("outputs", [](const Runner &self) { return listFrom(self.outputs()); })
      .def("performance",
           [](const Runner &self) {
             cli::Report report;
             Call().run([&] { cli::addPerformance(report, self.performance()); });
             return tupleFrom(report);
           })
      .def("run", runArrays)
      .def("run_image", runImage)
      .def("run_image_file", runImageFile);
  module.def(
      "file_hash",
      [](const Path &path) { return contentHash(readFile(path, "program")->getBuffer()); },
      Released());
  module.def("validate", runValidate, nb::arg("words"), nb::arg("kernels"), nb::arg("sink").none());
  module.def("profile", runProfile);
}

} // namespace dx::python
