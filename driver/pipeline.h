#pragma once

#include "driver/context.h"
#include "frontend/onnx/importer.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dx {

/// A module on its way through the stages. With a `dumpFolder`, it is written there after each.
class Pipeline {
public:
  Pipeline(OnnxModel model, const ImportOptions &options, Path dumpFolder = {});

  mlir::func::FuncOp function() { return *module_->getOps<mlir::func::FuncOp>().begin(); }
  void run(std::unique_ptr<mlir::Pass> pass);
  std::string bytecode();

private:
  void dump(const std::string &stage);

  Path dumpFolder_;
  Context context_;
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  int stages_ = 0;
};

} // namespace dx
