#include "driver/ir.h"

#include "python/native/bindings.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/unique_ptr.h>

namespace dx::python {

static nb::list listFrom(llvm::ArrayRef<IrModule::Value> values) {
  nb::list list;
  for (const auto &[name, type] : values)
    list.append(nb::make_tuple(name, type));
  return list;
}

static nb::list opsOf(const IrModule &module) {
  nb::list list;
  for (const IrModule::Op &op : module.ops())
    list.append(nb::make_tuple(op.name, listFrom(op.operands), listFrom(op.results), op.attributes,
                               op.nodes, textFrom(op.text)));
  return list;
}

static std::unique_ptr<IrModule>
importModel(const Path &model, const std::map<std::string, std::vector<int64_t>> &shapes) {
  ImportOptions options;
  for (const auto &[name, shape] : shapes)
    options.shapes[name] = Dims(DimsRef(shape));
  return std::make_unique<IrModule>(model, options);
}

/// These keep the GIL, which stands for a lock on the module.
void bindIr(nb::module_ &module) {
  nb::class_<IrModule>(module, "Module")
      .def("run", [](IrModule &self, const std::string &pipeline) { self.run(pipeline); })
      .def("text", [](const IrModule &self, bool whole) { return textFrom(self.text(whole)); })
      .def("ops", opsOf);
  module.def("import_model", importModel);
  module.def("parse_module", [](const nb::bytes &source) {
    return std::make_unique<IrModule>(std::string_view(source.c_str(), source.size()));
  });
}

} // namespace dx::python
