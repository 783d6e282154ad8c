// The structure of an ONNX graph.
#pragma once

#include "support/shape.h"

#include <onnx/onnx_pb.h>

#include <map>

namespace dx {

/// Shapes for a model's inputs, by name. They fix open dimensions, and must agree with the others.
using InputShapes = std::map<std::string, Dims>;

/// Throws if a dimension stays open, or if the given shape disagrees with the model's.
Dims inputShape(const onnx::ValueInfoProto &input, const InputShapes &shapes);

/// What the graph says of a tensor, which may be nothing but its name.
onnx::ValueInfoProto describe(const onnx::GraphProto &graph, const std::string &name);
/// Nothing if a dimension is open.
std::optional<Dims> fixedShape(const onnx::ValueInfoProto &info);

/// Its own name, or else its first output's. Programs and reports hold UTF-8, as ONNX files should.
std::string nameOf(const onnx::NodeProto &node);

/// The tensors that a node reads: its inputs, and what its subgraphs take from around them.
std::vector<std::string> readsOf(const onnx::NodeProto &node);

/// Appends `suffix` to the names of a subgraph's own tensors, which another may use too.
void renameLocals(onnx::GraphProto &graph, const std::string &suffix);

/// The nodes that the outputs depend on, each after those that it depends on.
std::vector<const onnx::NodeProto *> neededNodes(const onnx::GraphProto &graph);

} // namespace dx
