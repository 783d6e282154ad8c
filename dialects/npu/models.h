#pragma once

#include "dialects/npu/ops.h"

namespace dx::npu {

/// Gives each of `Ops` an interface, through `Model<Op>`, whenever the dialect is loaded.
template <template <class> class Model, class... Ops>
void attachModels(mlir::DialectRegistry &registry) {
  registry.addExtension(+[](mlir::MLIRContext *context, NpuDialect *) {
    (Ops::template attachInterface<Model<Ops>>(*context), ...);
  });
}

} // namespace dx::npu
