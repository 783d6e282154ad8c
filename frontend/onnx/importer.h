#pragma once

#include "frontend/onnx/graph.h"
#include "frontend/onnx/model.h"

#include "mlir/IR/BuiltinOps.h"

namespace dx {

/// Of a user's kernel.
struct KernelSignature {
  int bits = 8;
  /// Its result's, from its inputs' and the node's attributes as JSON.
  std::function<Dims(llvm::ArrayRef<Dims>, const std::string &)> shapeOf;
};
/// By op, with any domain before it.
using KernelSignatures = std::map<std::string, KernelSignature>;

struct ImportOptions {
  InputShapes shapes;
  /// Keeps on the NPU all that it can run, however many crossings to the host that costs.
  bool aggressivePartitioning = false;
  KernelSignatures kernels;
};

/// A float `npu` module with one function, whose tensors have ONNX's order of axes.
mlir::OwningOpRef<mlir::ModuleOp> importOnnx(OnnxModel model, const ImportOptions &options,
                                             mlir::MLIRContext &context);

enum class Place : uint8_t {
  Npu,
  Host,
  /// Computed at compile time.
  Folded,
  Unsupported,
  /// It comes after an unsupported node, so its shapes are not known.
  Unchecked,
};

std::string_view nameOf(Place place);

struct NodePlacement {
  std::string name;
  std::string type;
  Place place;
  /// Why it is on the host, or unsupported.
  std::string reason;
};

/// Where each node that the outputs need would run.
std::vector<NodePlacement> placeNodes(OnnxModel model, const ImportOptions &options,
                                      mlir::MLIRContext &context);

/// Where the nodes of one op type run, if they keep to its limits.
struct OpSupport {
  std::string type;
  Place place;
  /// Also where it gives integers or booleans.
  bool integers = false;
  std::string limits;
};

/// For each of ONNX's ops, and those of other domains that run on the NPU.
std::vector<OpSupport> opSupport();

} // namespace dx
