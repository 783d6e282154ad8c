// The loops and the command of each integer op of `npu` that has no window.
#include "codegen/native/lowering.h"
#include "codegen/native/windows.h"
#include "codegen/passes.h"
#include "dialects/npu/models.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

void lowerOp(MatMulOp op, Lowering &lowering) {
  enum : uint8_t { kBatch, kRows, kColumns, kDepth };
  const Target &target = lowering.target();
  // Each matrix is an image of one row, and the second is a filter of one tap.
  auto asImage = [](const Placement &matrices) {
    Dims shape = matrices.layout.shape();
    return matrices.with(reshaped(matrices.layout, {shape[0], 1, 1, shape[1], shape[2]}).value());
  };
  Placement filter = asImage(lowering.placementOf(op.getRhs()));
  filter.layout = transposed(filter.layout, {0, 4, 1, 2, 3});

  Layer &layer = lowering.addLayer({.engine = Engine::Matrix,
                                    .opcode = Opcode::Dense,
                                    .otherZero = Encoding::of(op.getRhs()).zero(0)});
  DimsRef shape = shapeOf(op);
  layer.nest.loops = {{shape[0], 1, 1},
                      {shape[1], target.matrix_inputs()},
                      {shape[2], target.matrix_outputs()},
                      {channelsOf(op.getLhs()), target.matrix_inputs()}};
  layer.nest.firstChannelLoop = kColumns;
  layer.nest.partialType = npu::dtypeOf(op.getResult());
  layer.addInput(Slot::Input, {asImage(lowering.placementOf(op.getLhs())),
                               {{kBatch}, {}, {}, {kRows}, {kDepth}}});
  layer.addInput(Slot::Other,
                 {filter, {{kBatch}, {kColumns}, {}, {}, {kDepth}}, /*keepsOrder=*/true});
  lowering.addZeroPoints(layer, op.getLhs(), {kDepth});
  std::optional<Placement> addend = lowering.addend();
  lowering.finish(layer, {asImage(lowering.result()), {{kBatch}, {}, {}, {kRows}, {kColumns}}},
                  addend ? std::optional(asImage(*addend)) : std::nullopt);
}

/// A command has three axes beside the channels. If the reduced axes do not merge into so few, the
/// input is copied with them side by side, where they merge into one.
Placement reducibleInput(ReduceOp op, Lowering &lowering) {
  Placement input = lowering.placementOf(op.getInput());
  if (input.layout.rank() <= Operand::kRank)
    return input;
  Dims order = identityOrder(input.layout.rank());
  auto reduced = std::ranges::stable_partition(order.begin(), order.end() - 1,
                                               [&](int64_t axis) { return shapeOf(op)[axis] > 1; });
  Layout merged = transposed(input.layout, Dims(reduced.begin(), reduced.end()));
  coalesceTogether({&merged});
  if (merged.rank() < Operand::kRank)
    return input;
  Placement copy = lowering.copyOf(input.with(transposed(input.layout, order)));
  return copy.with(transposed(copy.layout, inverseOrder(order)));
}

void lowerOp(ReduceOp op, Lowering &lowering) {
  lowering.addElementwise(
      {.engine = Engine::Vector, .opcode = Opcode::Reduce, .combine = op.getCombine()},
      reducibleInput(op, lowering), shapeOf(op.getInput()));
}

void lowerOp(BinaryOp op, Lowering &lowering) {
  lowering.addElementwise({.engine = Engine::Vector,
                           .opcode = Opcode::Elementwise,
                           .combine = op.getCombine(),
                           .inputZero = Encoding::of(op.getLhs()).zero(0),
                           .otherZero = Encoding::of(op.getRhs()).zero(0)},
                          {lowering.placementOf(op.getLhs()), lowering.placementOf(op.getRhs())},
                          shapeOf(op));
}

void lowerOp(RescaleOp op, Lowering &lowering) {
  lowering.addElementwise({.engine = Engine::Vector, .opcode = Opcode::Copy},
                          lowering.placementOf(op.getInput()), shapeOf(op));
}

void lowerOp(SelectOp op, Lowering &lowering) {
  lowering.addElementwise({.engine = Engine::Vector, .opcode = Opcode::Select},
                          {lowering.placementOf(op.getOnTrue()),
                           lowering.placementOf(op.getOnFalse()),
                           lowering.placementOf(op.getCondition())},
                          shapeOf(op));
}

void lowerOp(GatherOp op, Lowering &lowering) {
  enum : uint8_t { kTable, kIndex, kEntry };
  Placement table = lowering.placementOf(op.getInput());
  if (channelsOf(op) > 1 && table.layout.stride(kEntry) != 1)
    table = lowering.copyOf(table);
  Layer &layer = lowering.addLayer({.engine = Engine::Load, .opcode = Opcode::Gather});
  DimsRef shape = shapeOf(op);
  layer.nest.loops = {{shape[0]}, {shape[1]}, {shape[2], lowering.target().dram_burst_bytes()}};
  layer.nest.firstChannelLoop = kEntry;
  layer.addInput(Slot::Input,
                 {.home = table, .axes = {{kTable}, {}, {kEntry}}, .staysInDram = true});
  layer.addInput(Slot::Other, {lowering.placementOf(op.getIndices()), {{kIndex}}});
  lowering.finish(layer, {lowering.result(), {{kTable}, {kIndex}, {kEntry}}}, std::nullopt);
}

void lowerOp(FilterOp op, Lowering &lowering) {
  Layer &layer = lowering.addLayer(
      {.engine = Engine::Vector, .opcode = Opcode::Filter, .stage = {.low = op.getThreshold()}});
  layer.nest.loops = {{shapeOf(op)[0]}};
  layer.nest.firstChannelLoop = 1;
  layer.addInput(Slot::Input, {lowering.placementOf(op.getInput()), {{0}, {}, {}}});
  lowering.finish(layer, {lowering.result(), {{0}, {}, {}}}, std::nullopt);
}

void lowerOp(HostOp op, Lowering &lowering) { lowering.call(op); }

void lowerOp(KernelOp op, Lowering &lowering) { lowering.call(op); }

/// Whether reading the value through this view would break it into runs of single elements.
bool scatters(Value value, const Layout &view) {
  Layout merged = view;
  coalesceTogether({&merged});
  // The second operand of a product can be read transposed.
  auto readsTransposed = [](OpOperand &use) {
    return isa<MatMulOp>(use.getOwner()) && use.getOperandNumber() == 1;
  };
  return merged.strides().back() > 1 &&
         (llvm::is_contained(merged.strides(), 1) || channelsOf(value) > 1) &&
         !llvm::all_of(value.getUses(), readsTransposed);
}

template <class Op>
  requires(Op::template hasTrait<npu::ViewOp::Trait>())
void lowerOp(Op op, Lowering &lowering) {
  Placement input = lowering.placementOf(op.getInput());
  if (!op.view(input.layout)) {
    // Only a reshape can need a copy. It goes straight to the result's place if that has a view for
    // it.
    Placement result = lowering.result();
    if (std::optional<Layout> layout = reshaped(result.layout, input.layout.shape()))
      return lowering.move(input, result.with(*layout));
    input = lowering.copyOf(input);
  }
  auto [layout, offset] = op.view(input.layout).value();
  if (scatters(op, layout))
    lowering.move(input.with(layout, offset), lowering.result());
  else
    lowering.alias(op, input.with(layout, offset));
}

void lowerOp(ConcatOp op, Lowering &lowering) {
  for (auto [part, box] : llvm::zip(op.getParts(), op.getBoxes()))
    lowering.move(lowering.placementOf(part), lowering.result().slice(box));
}

template <class Op>
struct Model : Lowerable::ExternalModel<Model<Op>, Op> {
  void lower(Operation *op, Lowering &lowering) const { lowerOp(cast<Op>(op), lowering); }
};

} // namespace

void registerLowering(DialectRegistry &registry) {
  attachModels<Model, BinaryOp, BroadcastOp, ConcatOp, ConvOp, FilterOp, GatherOp, HostOp, KernelOp,
               MatMulOp, PoolOp, ReduceOp, RescaleOp, ReshapeOp, ResizeOp, SelectOp, SliceOp,
               TransposeOp>(registry);
}

} // namespace dx
