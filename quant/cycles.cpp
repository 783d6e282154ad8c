#include "quant/cycles.h"

#include "dialects/npu/annotations.h"
#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

/// Whether it takes no command, as a rule.
static bool isFree(Operation *op) {
  return isa<TransposeOp>(op) ? sourceChannels(op).has_value()
                              : isa<ViewOp, ConcatOp, HostOp, func::ReturnOp>(op);
}

static Operation *layerOf(Operation *op) {
  return isa<PointwiseOp>(op) && isAccumulator(op->getOperand(0))
             ? op->getOperand(0).getDefiningOp()
             : op;
}

void addLayersAround(Value value, llvm::SetVector<Operation *> &layers) {
  if (Operation *op = value.getDefiningOp(); op && !isFree(op))
    layers.insert(layerOf(op));
  for (Operation *user : value.getUsers()) {
    if (!isFree(user))
      layers.insert(layerOf(user));
    if (onlyPicks(user))
      addLayersAround(user->getResult(0), layers);
  }
}

/// With operands of 8 bits.
static int64_t matrixCycles(Operation *op, const Target &target) {
  int64_t rows = target.matrix_inputs();
  int64_t columns = target.matrix_outputs();
  DimsRef shape = shapeOf(op->getResult(0));
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv)
    return shape[0] * ceilDiv(shape[2], columns) * ceilDiv(channelsOf(op->getOperand(0)), rows) *
           std::max(shape[1], rows);
  DimsRef weights = shapeOf(conv.getWeights());
  int64_t pixels = product(shape.drop_back());
  int64_t groups = conv.getGroups();
  if (weights[3] == 1 && groups == weights[0])
    return ceilDiv(groups, columns) * ceilDiv(weights[1] * weights[2], 9) * pixels;
  return groups * ceilDiv(weights[0] / groups, columns) * weights[1] *
         ceilDiv(weights[2] * weights[3], rows) * std::max(pixels, rows);
}

double estimateCycles(Operation *layer, const Target &target, const DenseSet<Value> &wide) {
  auto width = [&](Value value) {
    return wide.contains(originOf(value)) ? 2 : bitsOf(originOf(value)) / 8;
  };
  Operation *stage = isAccumulator(layer->getResult(0)) ? *layer->user_begin() : layer;
  SmallVector<Value> streams = {stage->getResult(0)};
  llvm::append_range(streams, layer->getOperands());
  if (stage != layer)
    llvm::append_range(streams, stage->getOperands().drop_front());
  int64_t bytes = 0;
  int64_t widest = 0;
  for (Value stream : streams) {
    bytes += product(shapeOf(stream)) * width(stream);
    widest = std::max(widest, product(shapeOf(stream)) * width(stream));
  }
  int64_t work = ceilDiv(widest, target.vector_lanes());
  if (isa<ConvOp, MatMulOp>(layer))
    work = matrixCycles(layer, target) * width(layer->getOperand(0)) * width(layer->getOperand(1));
  else if (auto pool = dyn_cast<PoolOp>(layer))
    work = product(shapeOf(pool)) * width(streams[0]) * pool.getWindow().taps() /
           target.vector_lanes();
  // Transfers and arithmetic overlap, though not wholly.
  constexpr double overlap = 1.3;
  auto part = [](int64_t amount, int64_t rate) {
    return std::pow(static_cast<double>(amount) / static_cast<double>(rate), overlap);
  };
  return std::pow(part(work, target.cores()) + part(bytes, target.dram_bytes_per_cycle()),
                  1 / overlap);
}

} // namespace dx
