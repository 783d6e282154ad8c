#include "driver/cli/compile.h"
#include "frontend/onnx/cut.h"
#include "python/native/bindings.h"

namespace dx::python {
namespace {

using Names = std::vector<std::string>;
using cli::Compilation;

nb::tuple run(Compilation &compilation, const nb::callable &tell, const nb::list &kernels) {
  Call call;
  compilation.options().kernels = kernelsFrom(kernels, call);
  auto teller = [&](const char *kind, const std::string &text) {
    call.callBack([&] { tell(kind, textFrom(text)); });
  };
  cli::Report report;
  call.run([&] { report = compilation.compile(teller, call.progress()); });
  return tupleFrom(report);
}

nb::dict givenShapes(Compilation &compilation) {
  nb::dict shapes;
  for (const auto &[name, shape] : compilation.options().config.inputs)
    shapes[textFrom(name)] = DimsRef(shape).vec();
  return shapes;
}

/// With 0 for an open size, and None for an open rank.
nb::dict declaredShapes(const Path &path) {
  OnnxModel model = OnnxModel::read(path);
  nb::dict shapes;
  for (const std::string &name : inputNames(model.proto.graph())) {
    onnx::TypeProto::Tensor type = describe(model.proto.graph(), name).type().tensor_type();
    std::vector<int64_t> sizes;
    for (const auto &size : type.shape().dim())
      sizes.push_back(std::max<int64_t>(size.dim_value(), 0));
    shapes[textFrom(name)] = type.has_shape() ? nb::cast(sizes) : nb::none();
  }
  return shapes;
}

} // namespace

void bindCompiling(nb::module_ &module) {
  module.def("declared_shapes", declaredShapes);
  module.def("data_files", [](const Path &model) { return OnnxModel::read(model).dataFiles; });
  module.def("builtin_targets", builtinTargets);
  nb::class_<Compilation>(module, "Compilation")
      .def("__init__",
           [](Compilation *self, const Words &words) {
             withFlags("compile", words, [&](const cli::Arguments &arguments) {
               return new (self) Compilation(arguments);
             });
           })
      // Apart from the words, as a node's name may hold a comma.
      .def("cut",
           [](Compilation &self, Names inputNodes, Names outputNodes) {
             self.options().inputNodes = std::move(inputNodes);
             self.options().outputNodes = std::move(outputNodes);
           })
      .def("shapes", givenShapes)
      .def("sample_limit", [](Compilation &self) { return self.options().config.samples.limit; })
      .def("sample_files",
           [](Compilation &self) {
             const SampleFiles::Options &samples = self.options().config.samples;
             return samples.path.empty() ? Words() : SampleFiles::needed(samples);
           })
      .def("run", run);
}

} // namespace dx::python
