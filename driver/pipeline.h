#pragma once

#include "driver/context.h"
#include "frontend/onnx/importer.h"
#include "quant/passes.h"
#include "runtime/preprocessing.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"

namespace dx {

/// A module on its way through the stages. With a `dumpFolder`, it is written there after each.
class Pipeline {
public:
  Pipeline(OnnxModel model, const ImportOptions &options, Path dumpFolder = {});
  /// The integer module that lies beside a program. Throws unless it belongs to it.
  Pipeline(const Path &programPath, const proto::Program &program);
  /// A copy shares the weights.
  Pipeline(const Pipeline &other, bool dumped = false);
  Pipeline &operator=(const Pipeline &) = delete;
  ~Pipeline();

  mlir::func::FuncOp function() const {
    return *module_.get().getOps<mlir::func::FuncOp>().begin();
  }
  void run(std::unique_ptr<mlir::Pass> pass);
  /// From now on, a pass with an internal fault leaves its input in a file, and its error says how
  /// to repeat it. That slows every pass, also those of copies.
  void keepReproducers() { shared_->keepsReproducers = true; }
  /// From now on `progress` is told of each finished pass, also of copies, and may throw.
  void reportTo(Progress progress) { shared_->progress = std::move(progress); }
  /// From the imported function to one with whole output stages, which computes the same.
  void runFloatPasses(const std::optional<PixelScale> &pixels = std::nullopt,
                      bool foldsMovement = true);
  /// From there to the function that is calibrated, with its tensors named.
  void chooseBits(const ChooseBitsOptions &options = {});
  std::vector<std::string> takeWarnings() { return shared_->context.takeWarnings(); }
  /// Any copies are of no use afterwards.
  std::string bytecode();

private:
  struct Shared {
    Context context;
    std::vector<mlir::Operation *> modules;
    bool keepsReproducers = false;
    Progress progress;
  };

  void runChecked(std::unique_ptr<mlir::Pass> pass);
  void dump(const std::string &stage);

  Path dumpFolder_;
  std::shared_ptr<Shared> shared_;
  mlir::OwningOpRef<mlir::ModuleOp> module_;
  int stages_ = 0;
};

} // namespace dx
