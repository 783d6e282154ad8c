#include "driver/context.h"
#include "driver/kernel/builder.h"
#include "driver/kernel/program.h"
#include "python/native/bindings.h"
#include "quant/encodings.h"
#include "runtime/spelling.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/pair.h>

namespace dx::python {
namespace {

using Sizes = std::vector<int64_t>;

/// The choice below `count` that has this name.
template <class Choice>
Choice named(const std::string &name, int count) {
  std::map<std::string, Choice> choices;
  for (int number = 0; number < count; ++number)
    choices[std::string(nameOf(static_cast<Choice>(number)))] = static_cast<Choice>(number);
  return choose(choices, "name", name);
}

DType typeNamed(const std::string &name) { return named<DType>(name, kStorageTypes); }

/// The context of a kernel that runs alone.
struct LoneKernel {
  explicit LoneKernel(const Path &target) : builder(context, loadTarget(target)) {}

  nb::bytes compile(bool usesCache) {
    std::string bytes =
        compileKernel(*builder.finish(), builder.target(), usesCache ? Cache::ofUser() : Cache());
    return nb::bytes(bytes.data(), bytes.size());
  }

  Context context;
  KernelBuilder builder;
};

void bindView(nb::module_ &module) {
  nb::class_<KernelView>(module, "View")
      .def("__init__",
           [](KernelView *self, size_t buffer, int64_t offset, const std::string &type,
              const Layout &layout, double scale, int32_t zero) {
             new (self) KernelView{buffer, offset, typeNamed(type), layout, scale, zero};
           })
      .def("fields", [](const KernelView &self) {
        return nb::make_tuple(self.buffer, self.offset, std::string(nameOf(self.type)), self.layout,
                              self.scale, self.zero);
      });
}

void bindCommand(nb::module_ &module) {
  using Self = KernelCommand;
  nb::class_<Self>(module, "Command")
      .def("__init__",
           [](Self *self, const std::string &opcode, const std::string &combine,
              const KernelView &input, const KernelView &output) {
             new (self) Self{.opcode = named<Opcode>(opcode, kOpcodes),
                             .combine = named<Combine>(combine, kCombines),
                             .input = input,
                             .output = output};
           })
      .def_rw("other", &Self::other)
      .def_rw("partial", &Self::partial)
      .def_rw("addend", &Self::addend)
      .def_rw("raw", &Self::raw)
      .def_rw("scale", &Self::scale)
      .def_rw("bias", &Self::bias)
      .def_rw("within", &Self::within)
      .def("set_window",
           [](Self &self, Window::Pair kernel, Window::Pair stride, Window::Pair dilation,
              Window::Pair pad) { self.window = {kernel, stride, dilation, pad}; })
      .def("set_activation", [](Self &self, const std::string &text) {
        std::optional<Formula> formula = Formula::parse(text);
        if (!formula)
          throw Error(std::format("'{}' is no formula", text));
        self.activation = *formula;
      });
}

nb::tuple figuresOf(const KernelBuilder &builder) {
  const Target &target = builder.target();
  return nb::make_tuple(target.name(), target.cores(), target.sram_bytes(), target.matrix_inputs(),
                        target.matrix_outputs(), target.vector_lanes());
}

void bindBuilder(nb::module_ &module) {
  using Self = KernelBuilder;
  nb::class_<Self>(module, "Builder")
      .def("target", figuresOf)
      .def("set_line",
           [](Self &self, const Path &file, int line) { self.setLine(file.filename(), line); })
      .def("add_input", [](Self &self, const std::string &type,
                           const Sizes &shape) { return self.addInput(typeNamed(type), shape); })
      .def("add_output", [](Self &self, const std::string &type,
                            const Sizes &shape) { return self.addOutput(typeNamed(type), shape); })
      .def("add_constant",
           [](Self &self, nb::handle array) { return self.addConstant(tensorFrom(array)); })
      .def("add_buffer", &Self::addBuffer, nb::arg("bytes"), nb::arg("core").none())
      .def(
          "copy",
          [](Self &self, const KernelView &from, const std::vector<KernelView> &to,
             std::optional<int> by) { self.copy(from, to, by); },
          nb::arg("source"), nb::arg("destinations"), nb::arg("by").none())
      .def("compute", &Self::compute);
  nb::class_<LoneKernel>(module, "LoneKernel")
      .def(nb::init<Path>())
      .def(
          "builder", [](LoneKernel &self) -> Self & { return self.builder; },
          nb::rv_policy::reference_internal)
      .def("compile", &LoneKernel::compile);
}

/// As the quantizer stores a tensor of this range.
nb::tuple quantized(nb::handle array, int bits) {
  Tensor reals = tensorFrom(array).cast(DType::F32);
  Range range = extremesOf(reals);
  if (!std::isfinite(range.width()))
    throw Error("only finite numbers can be quantized");
  npu::Encoding encoding = encodingFor(range, bits);
  return nb::make_tuple(arrayFrom(encode(reals, encoding)), encoding.scale(0), encoding.zero(0));
}

} // namespace

Kernels kernelsFrom(const nb::list &entries, Call &call) {
  Kernels kernels;
  for (nb::handle entry : entries) {
    // The list outlives the call, so these need no reference of their own, and no GIL to end.
    nb::handle reference = entry[2];
    nb::handle trace = entry[3];
    Kernel &kernel = kernels[nb::cast<std::string>(entry[0])];
    kernel.bits = nb::cast<int>(entry[1]);
    kernel.reference = [&call, reference](llvm::ArrayRef<Tensor> inputs,
                                          const std::string &attributes) {
      Tensor result;
      call.callBack([&] {
        nb::list arrays;
        for (const Tensor &input : inputs)
          arrays.append(arrayFrom(input.clone()));
        result = tensorFrom(reference(arrays, attributes)).clone();
      });
      return result;
    };
    kernel.trace = [&call, trace](KernelBuilder &builder, llvm::ArrayRef<KernelView> inputs,
                                  const KernelView &output, const std::string &attributes) {
      call.callBack([&] {
        trace(nb::cast(&builder, nb::rv_policy::reference), inputs.vec(), KernelView(output),
              attributes);
      });
    };
  }
  return kernels;
}

void bindKernels(nb::module_ &module) {
  bindView(module);
  bindCommand(module);
  bindBuilder(module);
  module.def("quantized", quantized);
}

} // namespace dx::python
