// The order of layers, and of their tasks.
#pragma once

#include "codegen/schedule/tasks.h"

namespace dx {

/// Puts each layer as late as it can go, if that keeps fewer bytes alive than the given order.
void orderLayers(Problem &problem);

/// Depth first in each group. Then a task may pass a few others, to fill an idle engine.
std::vector<size_t> orderTasks(const Problem &problem, const Plan &plan, const TaskGraph &graph);

} // namespace dx
