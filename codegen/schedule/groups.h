// A group is a run of layers that go depth first, stripe by stripe. Its inner tensors then never
// exist whole, and its engines work on different stripes at once. In return its weights must all
// stay in SRAM, and each stripe pays for starting a command.
#pragma once

#include "codegen/schedule/survey.h"

namespace dx {

struct Group {
  size_t first;
  size_t end;
  /// One layer that no stripes fit, and that goes from DRAM to DRAM in tiles.
  bool tiled = false;
  /// The SRAM that it is expected to leave free.
  int64_t spareBytes = 0;
  /// The SRAM that it has set aside for stripes that start ahead of their turn.
  int64_t aheadBytes = 0;
};

struct Plan {
  std::vector<Group> groups;
  /// For each layer.
  std::vector<Shares> shares;
};

struct GroupOptions {
  /// Takes each next group for its own sake, and not the best chain of groups.
  bool greedy = false;
  /// The share of SRAM to count on. The rest is for what the estimates miss.
  double fill = 1;
  /// Lets a product with small tensors keep fewer stripes than its group, where more would be slow.
  bool sparesProducts = true;
  /// Counts on a tensor that is read in stripes making room for one that is written so.
  bool reusesStripes = true;
};

/// Also moves to DRAM the buffers that SRAM cannot keep.
Plan planGroups(Problem &problem, llvm::ArrayRef<Split> splits, const GroupOptions &options,
                Tilings &tilings);

} // namespace dx
