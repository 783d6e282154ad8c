// A task is a tile on a core. Each of its streams lies in a block: a piece of SRAM that has no
// address yet.
//
// A buffer in SRAM is held in blocks of whole rows, with the strides that it has at home. The task
// that writes some rows and the one that reads them share a block. What a reader's block lacks,
// such as a halo, is copied in from another block, on any core.
#pragma once

#include "codegen/schedule/groups.h"

namespace dx {

struct Block {
  enum class Kind : uint8_t {
    Rows,
    /// Of a part of a buffer that lives in DRAM.
    Copy,
    PartialSums,
  };

  Kind kind;
  size_t buffer;
  /// Only a copy may be in several.
  uint32_t cores;
  int64_t bytes;
  Span rows;
  /// For a tiled layer that fills SRAM: the address at which it is in the way of no other tile.
  std::optional<int64_t> slot;
};

struct Task {
  struct Use {
    /// Its position in Nest::streams.
    size_t stream;
    Placement part;
    Area area;
    /// Absent if the stream stays in DRAM.
    std::optional<size_t> block;
    /// The tasks that write what it reads. Tiled layers have none, as they keep their order.
    llvm::SmallVector<size_t, 3> writers;
  };

  /// Its position in Problem::layers.
  size_t layer;
  int core;
  Box tile;
  /// How much of its core's share of the layer is done with it, from 0 to 1.
  double progress;
  int64_t cycles;
  std::vector<Use> inputs;
  /// Absent until the end of a sum.
  std::optional<Use> output;
  std::optional<size_t> partialSums;

  llvm::SmallVector<size_t, 8> blocks() const;
};

struct TaskGraph {
  /// Layer by layer, with the cores taking turns.
  std::vector<Task> tasks;
  std::vector<Block> blocks;
  /// Where each layer's tasks start, and then where they end.
  std::vector<size_t> starts;

  const Task::Use &outputOf(size_t task) const { return tasks[task].output.value(); }
  bool holdsRows(std::optional<size_t> block) const {
    return block && blocks[*block].kind == Block::Kind::Rows;
  }
};

/// The blocks of any one task fit SRAM together. Buffers move to DRAM where that needs it.
TaskGraph makeTasks(Problem &problem, const Plan &plan);

} // namespace dx
