#pragma once

#include "frontend/onnx/model.h"

#include "mlir/IR/BuiltinOps.h"

#include <map>

namespace dx {

/// Shapes for a model's inputs, by name. They fix open dimensions, and must agree with the others.
using InputShapes = std::map<std::string, Dims>;

/// A float `npu` module with one function, whose tensors have ONNX's order of axes.
mlir::OwningOpRef<mlir::ModuleOp> importOnnx(OnnxModel model, const InputShapes &shapes,
                                             mlir::MLIRContext &context);

enum class Place : uint8_t {
  Npu,
  /// Computed at compile time.
  Folded,
  Unsupported,
  /// It has a converter, but comes after an unsupported node, so its shapes are not known.
  Unchecked,
};

std::string_view nameOf(Place place);

struct NodePlacement {
  std::string name;
  std::string type;
  Place place;
  /// Why it is unsupported.
  std::string reason;
};

/// Where each node that the outputs need would run.
std::vector<NodePlacement> placeNodes(OnnxModel model, const InputShapes &shapes,
                                      mlir::MLIRContext &context);

} // namespace dx
