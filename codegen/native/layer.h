#pragma once

#include "codegen/schedule/tiling.h"
#include "targets/command.h"

#include "mlir/IR/Operation.h"

namespace dx {

/// A nest, and the command that computes each of its tiles.
struct Layer {
  /// The op that messages name, and the location of all that the layer does.
  mlir::Operation *op;
  mlir::Location location;
  /// Without operands. If a stream has more than four axes, tiles have one entry of the first ones.
  Command command;
  Nest nest;
  /// For each of the nest's inputs.
  std::vector<Slot> slots;
  /// The first input is an image, and each tile has its own padding.
  bool slidesWindows = false;
  /// A gather's input, which it reads where it lies in DRAM.
  std::optional<Stream> table;

  void addInput(Slot slot, Stream stream);

  /// The command for a tile, on core 0, with each operand at the start of a buffer of its own.
  Command commandFor(const Box &tile) const;
  Tiling chooseTiling(const Target &target) const;
};

/// One DMA command's two sides, with offsets in elements.
struct Transfer {
  Placement dram;
  Placement sram;
};

/// What moves a part of a stream between its home and `sram`: one transfer, unless it has more
/// than four axes.
llvm::SmallVector<Transfer, 1> transfersFor(const Stream &stream, const Box &box,
                                            const Layout &sram);

} // namespace dx
