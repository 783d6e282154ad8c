#pragma once

#include "codegen/native/layer.h"
#include "dialects/npu/types.h"

namespace dx {

/// Gives each value of an integer function a place in DRAM, and turns its ops into layers. It is
/// what an op's lowering works with.
class Lowering {
public:
  struct Buffer {
    int64_t bytes;
    /// Set for a constant.
    mlir::ElementsAttr value;
    mlir::Location location;
  };

  /// Where some ports lie. Those on the host lie nowhere.
  using Places = std::vector<std::optional<Placement>>;

  struct HostCall {
    npu::HostOp op;
    /// Of its operands, and then of its results.
    Places places;
    size_t layersBefore;
  };

  Lowering(mlir::func::FuncOp function, const Target &target);

  const Target &target() const { return target_; }
  llvm::ArrayRef<Buffer> buffers() const { return buffers_; }
  llvm::ArrayRef<Layer> layers() const { return layers_; }
  llvm::ArrayRef<HostCall> hostCalls() const { return hostCalls_; }
  const Places &inputs() const { return inputs_; }
  const Places &outputs() const { return outputs_; }

  /// Where a value lies, or is to be written: in its place in a concatenation, if it has one.
  Placement placementOf(mlir::Value value);
  /// Says that a value needs no memory of its own.
  void alias(mlir::Value value, Placement placement) { placements_[value] = std::move(placement); }
  /// Adds a layer that copies, on the DMA alone where that keeps its runs long.
  void move(const Placement &from, const Placement &to);
  /// A dense copy.
  Placement copyOf(const Placement &from);

  /// Places a constant that no op gives.
  Placement constant(const Tensor &tensor);

  void callHost(npu::HostOp op);
  /// Starts a layer for the current op.
  Layer &addLayer(Command command);
  /// Gives the layer the zero points of its input, whose channels follow `channels`.
  void addZeroPoints(Layer &layer, mlir::Value input, AxisMap channels);

  /// What the current op writes, and the addend of its output stage, in the result's shape.
  Placement result();
  std::optional<Placement> addend();
  /// Ends a layer with these, in another shape, and with the rest of the output stage.
  void finish(Layer &layer, Stream output, std::optional<Placement> addend);

  /// Adds a whole layer with a loop for each axis. `inputs` broadcast to `shape`, and are reduced
  /// along the axes on which the result is smaller.
  void addElementwise(Command command, llvm::ArrayRef<Placement> inputs, DimsRef shape);

private:
  void lower(mlir::Operation *op);
  /// Places for the host to write these values in, or to read them from.
  Places placesForHost(mlir::ValueRange values);
  Placement addBuffer(DType type, DimsRef shape, mlir::ElementsAttr value = nullptr);

  const Target &target_;
  std::vector<Buffer> buffers_;
  std::vector<Layer> layers_;
  std::vector<HostCall> hostCalls_;
  Places inputs_;
  Places outputs_;
  llvm::DenseMap<mlir::Value, Placement> placements_;
  /// The op that is being lowered, and the output stage that goes with it, if any.
  mlir::Operation *op_;
  npu::RescaleOp stage_;
};

} // namespace dx
