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
static int64_t plainCycles(Operation *op, const Target &target) {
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

/// The back end packs the pixels of a thin layer, and wins back about half of what it wastes.
static double matrixCycles(Operation *op, const Target &target) {
  auto plain = static_cast<double>(plainCycles(op, target));
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv || conv.getGroups() > 1 || shapeOf(conv)[2] < 16)
    return plain;
  DimsRef weights = shapeOf(conv.getWeights());
  auto full = static_cast<double>(product(shapeOf(conv).drop_back()) * product(weights)) /
              static_cast<double>(target.matrix_inputs() * target.matrix_outputs());
  return std::sqrt(plain * full);
}

CycleEstimate::CycleEstimate(func::FuncOp function, Target target, bool throughput)
    : target_(std::move(target)), cores_(throughput ? 1 : static_cast<double>(target_.cores())),
      frames_(static_cast<double>(target_.cores()) / cores_) {
  // From the end back, find where the loading that is left most exceeds the work that is left.
  double excess = 0;
  double most = static_cast<double>(target_.sram_bytes()) /
                static_cast<double>(target_.dram_bytes_per_cycle()) / 2;
  SmallVector<Operation *> passed;
  for (Operation &op : llvm::reverse(function.front())) {
    if (!isa<ConvOp, MatMulOp>(op))
      continue;
    Demand demand = demandOf(&op, {});
    excess += demand.weights - demand.work;
    passed.push_back(&op);
    if (excess > most) {
      most = excess;
      starved_.insert_range(std::exchange(passed, {}));
    }
  }
}

CycleEstimate::Demand CycleEstimate::demandOf(Operation *layer, const DenseSet<Value> &wide) const {
  auto width = [&](Value value) {
    return wide.contains(originOf(value)) ? 2.0 : bitsOf(originOf(value)) / 8.0;
  };
  auto bytes = [&](Value value) {
    return static_cast<double>(product(shapeOf(value))) * width(value);
  };
  Operation *stage = isAccumulator(layer->getResult(0)) ? *layer->user_begin() : layer;
  SmallVector<Value> streams = {stage->getResult(0)};
  llvm::append_range(streams, layer->getOperands());
  if (stage != layer)
    llvm::append_range(streams, stage->getOperands().drop_front());

  auto rate = static_cast<double>(target_.dram_bytes_per_cycle());
  auto lanes = static_cast<double>(target_.vector_lanes());
  Demand demand{};
  for (Value stream : streams) {
    bool inDram =
        comesFromHost(stream) || bytes(stream) > cores_ * static_cast<double>(target_.sram_bytes());
    if (stream.getDefiningOp<ConstantOp>())
      demand.weights += bytes(stream) / rate;
    else if (inDram)
      demand.traffic += frames_ * bytes(stream) / rate;
    demand.work = std::max(demand.work, bytes(stream) / lanes);
  }
  if (isa<ConvOp, MatMulOp>(layer))
    demand.work =
        matrixCycles(layer, target_) * width(layer->getOperand(0)) * width(layer->getOperand(1));
  else if (auto pool = dyn_cast<PoolOp>(layer))
    demand.work = bytes(pool) * static_cast<double>(pool.getWindow().taps()) / lanes;
  demand.work /= cores_;
  return demand;
}

double CycleEstimate::of(Operation *layer, const DenseSet<Value> &wide) const {
  // What runs beside the busiest resource is seldom hidden whole.
  constexpr double hidden = 0.3;
  constexpr double beside = 0.6;
  Demand demand = demandOf(layer, wide);
  if (starved_.contains(layer))
    return hidden * demand.work + demand.weights + demand.traffic;
  return (isa<ConvOp, MatMulOp>(layer) ? 1 : beside) * demand.work + hidden * demand.weights +
         beside * demand.traffic;
}

} // namespace dx
