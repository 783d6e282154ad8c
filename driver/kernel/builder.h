// A kernel that its author writes command by command, as atom ops.
#pragma once

#include "dialects/atom/ops.h"
#include "support/formula.h"
#include "support/tensor.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/ADT/BitVector.h"

#include <map>

namespace dx {

/// Elements of a kernel's buffer, from `offset` elements on. `real = (stored - zero) * scale`.
struct KernelView {
  size_t buffer = 0;
  int64_t offset = 0;
  DType type = DType::U8;
  Layout layout;
  double scale = 1;
  int32_t zero = 0;
};

/// A command of the matrix or the vector engine, in real values:
/// `output = activation(result * scale + bias + addend)`.
struct KernelCommand {
  Opcode opcode = Opcode::Copy;
  Combine combine = Combine::Add;
  Window window;
  KernelView input;
  std::optional<KernelView> other;
  std::optional<KernelView> partial;
  std::optional<KernelView> addend;
  KernelView output;
  bool raw = false;

  /// One entry, or one for each channel.
  std::vector<float> scale = {1};
  std::vector<float> bias = {0};
  Formula activation;
  /// The results that are likely, for a table to spend its knots on.
  std::optional<std::pair<double, double>> within;
};

/// What is known of sums that have passed no output stage.
struct RawSums {
  double scale = 1;
  double bound = 0;
};

/// Each call throws if what it asks for could not run, so that the author hears of it at that line.
class KernelBuilder {
public:
  KernelBuilder(mlir::MLIRContext &context, Target target);

  const Target &target() const { return target_; }
  /// Where the next ops come from.
  void setLine(const std::string &file, int line);

  /// These give a new buffer's number. Inputs come before all commands.
  size_t addInput(DType type, DimsRef shape);
  size_t addOutput(DType type, DimsRef shape);
  size_t addConstant(const Tensor &values);
  /// With no core it lies in DRAM.
  size_t addBuffer(int64_t bytes, std::optional<int> core);

  /// By DMA. A load from DRAM may go to several cores, and any core's engine may do it.
  void copy(const KernelView &from, llvm::ArrayRef<KernelView> to,
            std::optional<int> by = std::nullopt);
  void compute(const KernelCommand &computation);

  /// A function whose buffers have their addresses, and whose commands have no semaphores yet.
  mlir::OwningOpRef<mlir::func::FuncOp> finish();

private:
  struct Buffer {
    mlir::Value value;
    std::optional<int> core;
    llvm::BitVector written;
    bool isReadOnly = false;
    /// If raw sums were the last thing written to it.
    std::optional<RawSums> sums;
  };

  /// Of the whole of a new buffer in DRAM.
  KernelView addPortBuffer(DType type, DimsRef shape);
  template <class Op>
  void addPort(const KernelView &view, const std::string &name);
  mlir::Value viewOf(const KernelView &view);
  mlir::Value read(const KernelView &view);
  mlir::Value write(const KernelView &view);
  /// A list of an output stage, which is loaded when a core first needs it.
  KernelView listIn(int core, const Tensor &list);
  std::optional<RawSums> sumsOf(const KernelCommand &computation) const;
  void check(mlir::Operation *command);

  Target target_;
  mlir::OwningOpRef<mlir::func::FuncOp> function_;
  mlir::OpBuilder builder_;
  mlir::Location location_;
  std::vector<Buffer> buffers_;
  int inputs_ = 0;
  std::vector<KernelView> outputs_;
  std::map<std::pair<int, std::string>, KernelView> lists_;
};

} // namespace dx
