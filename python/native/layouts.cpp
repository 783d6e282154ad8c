#include "python/native/bindings.h"
#include "support/views.h"

#include <nanobind/operators.h>
#include <nanobind/stl/pair.h>

namespace dx::python {
namespace {

using Sizes = std::vector<int64_t>;
using Layouts = std::vector<Layout>;

void bindClass(nb::module_ &module) {
  nb::class_<Layout>(module, "Layout")
      .def("__init__", [](Layout *self, const Sizes &shape,
                          const Sizes &strides) { new (self) Layout(shape, strides); })
      .def_static("row_major", [](const Sizes &shape) { return Layout::rowMajor(shape); })
      .def_static("of_modes", [](const Layouts &modes) { return Layout::tuple(modes); })
      .def("modes", [](const Layout &self) { return llvm::ArrayRef<Layout>(self.modes()).vec(); })
      .def("shape", [](const Layout &self) { return DimsRef(self.shape()).vec(); })
      .def("strides", [](const Layout &self) { return DimsRef(self.strides()).vec(); })
      .def("cosize", &Layout::cosize)
      .def("at", &Layout::operator())
      .def("text", &Layout::str)
      .def(nb::self == nb::self); // NOLINT(misc-redundant-expression): nanobind's notation.
}

void bindAlgebra(nb::module_ &module) {
  module.def("coalesce", coalesce);
  module.def("compose", compose);
  module.def("complement", complement);
  module.def("divide", divide);
  module.def("repeat", repeat);
  module.def("blocked_product", blockedProduct);
  module.def("raked_product", rakedProduct);
  module.def("crd2idx", [](const Sizes &coordinate, const Layout &layout) {
    return crd2idx(coordinate, layout);
  });
  module.def("idx2crd", [](int64_t offset, const Layout &layout) {
    return DimsRef(idx2crd(offset, layout)).vec();
  });
  for (auto [name, function] : {std::pair("logical_divide", logicalDivide),
                                {"zipped_divide", zippedDivide},
                                {"tiled_divide", tiledDivide},
                                {"flat_divide", flatDivide},
                                {"logical_product", logicalProduct},
                                {"zipped_product", zippedProduct},
                                {"tiled_product", tiledProduct},
                                {"flat_product", flatProduct}})
    module.def(name, [apply = function](const Layout &layout, const Layouts &tiler) {
      return apply(layout, tiler);
    });
  for (auto [name, function] :
       {std::pair("local_tile", localTile), {"local_partition", localPartition}})
    module.def(name,
               [apply = function](const Layout &layout, const Layouts &tiler, const Sizes &index) {
                 std::optional<Sublayout> part = apply(layout, tiler, index);
                 return part ? std::optional(std::pair(part->layout, part->offset)) : std::nullopt;
               });
}

/// For tensors, whose layouts are flat.
void bindViews(nb::module_ &module) {
  module.def("transposed",
             [](const Layout &layout, const Sizes &order) { return transposed(layout, order); });
  module.def("broadcasted",
             [](const Layout &layout, const Sizes &shape) { return broadcasted(layout, shape); });
  module.def("reshaped",
             [](const Layout &layout, const Sizes &shape) { return reshaped(layout, shape); });
  module.def("cropped", [](const Layout &layout, const Sizes &shape, const Sizes &steps) {
    return cropped(layout, shape, steps);
  });
  module.def("tiles_of", [](const Layout &layout, const Sizes &tile) {
    std::vector<std::pair<Layout, int64_t>> tiles;
    for (const Box &box : tilesOf(layout.shape(), tile))
      tiles.emplace_back(cropped(layout, box.shape), layout.offsetOf(box.origin));
    return tiles;
  });
}

} // namespace

void bindLayouts(nb::module_ &module) {
  bindClass(module);
  bindAlgebra(module);
  bindViews(module);
}

} // namespace dx::python
