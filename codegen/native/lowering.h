#pragma once

#include "codegen/native/layer.h"
#include "codegen/native/loops.h"
#include "codegen/native/storage.h"

namespace dx {

/// Turns the ops of an integer function into layers. It is what an op's lowering works with.
class Lowering {
public:
  /// Where some ports lie. Those on the host lie nowhere.
  using Places = std::vector<std::optional<Placement>>;

  /// A host graph or a kernel, which works in DRAM while no layer does.
  struct Call {
    mlir::Operation *op;
    /// Of its operands, and then of its results.
    Places places;
  };

  Lowering(mlir::func::FuncOp function, const Target &target, const Machine &machine);

  const Target &target() const { return target_; }
  const Machine &machine() const { return machine_; }
  const Storage &storage() const { return storage_; }
  llvm::ArrayRef<Layer> layers() const { return layers_; }
  /// One between each two phases.
  llvm::ArrayRef<Call> calls() const { return calls_; }
  const Places &inputs() const { return inputs_; }
  const Places &outputs() const { return outputs_; }

  Placement placementOf(mlir::Value value) { return storage_.of(value); }
  /// Says that a value needs no memory of its own.
  void alias(mlir::Value value, Placement placement) {
    storage_.assign(value, std::move(placement));
  }
  /// Adds a layer that copies or transposes, unless the two are one.
  void move(const Placement &from, const Placement &to);
  /// The same with the axes as they are, on any engine.
  void addMove(Engine engine, const Move &move, DimsRef shape);
  /// A new dense buffer.
  Placement scratch(DType type, DimsRef shape) {
    return storage_.add(type, shape, {op_->getLoc()});
  }
  /// A dense copy.
  Placement copyOf(const Placement &from);
  /// Makes a dense copy of a value, which `bestCopyOf` gives from then on.
  void makeDense(mlir::Value value);
  Placement bestCopyOf(mlir::Value value);

  /// Places a constant that no op gives.
  Placement constant(const Tensor &tensor);
  /// A constant with its first axis so many times over.
  Placement repeated(mlir::Value constant, int64_t times);

  void call(mlir::Operation *op);
  /// Starts a layer for the current op.
  Layer &addLayer(Command command);
  /// Gives the layer the zero points of its input, whose channels follow `channels`, for so many
  /// `pixels` at once.
  void addZeroPoints(Layer &layer, mlir::Value input, AxisMap channels, int64_t pixels = 1);

  /// What the current op writes, and the addend of its output stage, in the result's shape.
  Placement result();
  std::optional<Placement> addend();
  /// Gives either a dense buffer of its own.
  void makeResultDense();
  void makeAddendDense();
  /// Ends a layer with these, in another shape, and with the rest of the output stage. Its lists
  /// are for so many `pixels` at once.
  void finish(Layer &layer, Stream output, std::optional<Placement> addend, int64_t pixels = 1);

  /// Adds a whole layer with a loop for each axis. `inputs` broadcast to `shape`, and are reduced
  /// along the axes on which the result is smaller.
  void addElementwise(Command command, llvm::ArrayRef<Placement> inputs, DimsRef shape);

private:
  void lower(mlir::Operation *op);
  mlir::Value resultValue() const { return (stage_ ? stage_ : op_)->getResult(0); }
  /// Places for the host to write these values in, or to read them from.
  Places placesForHost(mlir::ValueRange values, bool forKernel = false);
  void keepSramFreeForKernels();
  bool isWrittenInShortRuns(size_t buffer) const;

  const Target &target_;
  const Machine &machine_;
  Storage storage_;
  std::vector<Layer> layers_;
  std::vector<Call> calls_;
  Places inputs_;
  Places outputs_;
  llvm::DenseMap<mlir::Value, Placement> denseCopies_;
  /// The op that is being lowered, and the output stage that goes with it, if any.
  mlir::Operation *op_;
  npu::RescaleOp stage_;
};

} // namespace dx
