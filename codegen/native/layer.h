#pragma once

#include "codegen/schedule/problem.h"

#include "mlir/IR/Operation.h"

namespace dx {

/// A nest, and the command that computes each of its tiles.
struct Layer {
  /// Of all that the layer does.
  mlir::Location location;
  /// Without operands.
  Command command;
  Nest nest;
  /// For each of the nest's inputs.
  std::vector<Slot> slots;
  /// The first input is an image, and each tile has its own padding.
  bool slidesWindows = false;
  /// For a product: its constants are repeated, so that so many pixels can go as one.
  int64_t pixelsAtOnce = 1;
  /// The model's own multiply-accumulates.
  int64_t macs = 0;

  void addInput(Slot slot, Stream stream);
  /// Of the nest's streams, and then of its partial sums.
  Slot slotAt(size_t position) const;

  /// What computes a tile on core 0: one command, as a rule. `sites` are as in Schedule::Step, and
  /// each operand's address counts from the start of its site's region or buffer.
  llvm::SmallVector<Command, 1> commandsFor(const Box &tile,
                                            llvm::ArrayRef<std::optional<Schedule::Site>> sites,
                                            const Target &target) const;
};

/// Likewise for a copy between two sites.
llvm::SmallVector<Command, 1> commandsFor(Engine engine, const Schedule::Site &from,
                                          const Schedule::Site &to);

/// The simulator's own cost functions, on the commands that would be emitted.
class NativeCosts : public CostModel {
public:
  NativeCosts(llvm::ArrayRef<Layer> layers, const Target &target)
      : layers_(layers), target_(target) {}

  int64_t computeCycles(const Nest &nest, const Box &tile, bool compact) const override;
  int64_t dramBytes(const Placement &dram, const Layout &sram) const override;
  int64_t copyCycles(const Placement &view) const override;

private:
  llvm::ArrayRef<Layer> layers_;
  const Target &target_;
};

/// With `framePerCore` each core runs a frame of its own. Otherwise they share one.
Machine machineOf(const Target &target, bool framePerCore);

} // namespace dx
