#pragma once

#include "frontend/qdq/exporter.h"

namespace dx::qdq {

/// The version of the standard ops in a host graph.
int opsetOf(npu::HostOp op);
/// Copies a host graph's nodes into the model, and keeps its results. `index` counts the graphs.
void inlineHostGraph(npu::HostOp op, int index, Exporter &exporter);

} // namespace dx::qdq
