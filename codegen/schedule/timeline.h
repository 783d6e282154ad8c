#pragma once

#include "codegen/schedule/tasks.h"

namespace dx {

/// Takes the tasks in `order`, gives their blocks addresses, and adds the transfers that they need.
/// When SRAM is full, the blocks that cost least to bring back are driven out.
Schedule layOut(const Problem &problem, const TaskGraph &graph, llvm::ArrayRef<size_t> order);

} // namespace dx
