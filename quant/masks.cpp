#include "quant/masks.h"

#include "dialects/npu/builder.h"
#include "quant/encodings.h"
#include "quant/passes.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_FITMASKS
#include "quant/passes.h.inc"

/// A logit this far below the others adds nothing to a softmax of 16 bits.
static constexpr double kDepth = 16;

/// Whether this is where a decomposed softmax reads its logits.
static bool isLogits(OpOperand &use) {
  auto stage = dyn_cast<PointwiseOp>(use.getOwner());
  return stage && use.getOperandNumber() == 0 && stage.getAddend() &&
         stage.getFunction() == call("exp", min(Formula(), 0));
}

/// Whether the user gives the same for every masked value, as a maximum or a sigmoid does.
static bool ignoresDepth(OpOperand &use) {
  Operation *op = use.getOwner();
  if (auto stage = dyn_cast<PointwiseOp>(op); stage && stage.isUniform() && !stage.getAddend()) {
    Formula function = Stage::of(stage).wholeFunction();
    return std::abs(function(-kDepth) - function(kMasked)) < 1e-5;
  }
  if (isa<ViewOp>(op))
    return llvm::all_of(op->getUses(), ignoresDepth);
  auto combine = isa<ReduceOp, PoolOp>(op) ? op->getAttrOfType<CombineAttr>("combine") : nullptr;
  return isLogits(use) ||
         (combine && (combine.getValue() == Combine::Max || combine.getValue() == Combine::ArgMax));
}

/// Whether a mask's way ends at this value: it is a softmax's logits, or is seen to be masked.
static bool isEnd(Value value) {
  auto isMask = [](Value choice) { return constantOf(choice) && knownRange(choice).low < kMasked; };
  auto select = value.getDefiningOp<SelectOp>();
  return (llvm::any_of(value.getUses(), isLogits) ||
          (select && llvm::any_of(select->getOperands(), isMask))) &&
         llvm::all_of(value.getUses(), ignoresDepth);
}

/// By how much the op's result moves when this operand moves by one. Zero if that varies.
static double gainOf(OpOperand &use) {
  Operation *op = use.getOwner();
  bool first = use.getOperandNumber() == 0;
  if (auto stage = dyn_cast<PointwiseOp>(op)) {
    // Models guard against overflow with a clamp that is as low as their mask.
    auto bounds = stage.getFunction().asClamp();
    auto [least, most] = std::ranges::minmax(stage.getScale());
    if (!bounds || bounds->first > kMasked || bounds->second < -kMasked)
      return 0;
    return !first      ? stage.getAddendScale().convertToFloat()
           : least > 0 ? least
                       : std::min(most, 0.0F);
  }
  return isa<ViewOp, ConcatOp>(op) || (isa<SelectOp>(op) && !first) ? 1 : 0;
}

/// A constant mask whose masked values lie only `fall` beyond the others.
static Tensor shallow(const Tensor &mask, double fall) {
  float reach = 0;
  for (float value : mask.values<float>())
    reach = std::abs(value) < -kMasked ? std::max(reach, std::abs(value)) : reach;
  Tensor result = mask.clone();
  clamp(Formula(), -std::ceil(reach + fall), std::ceil(reach + fall)).apply(result.values<float>());
  return result;
}

Masks::Masks(func::FuncOp function) {
  SmallVector<Value> values = valuesOf(function);
  for (Value value : llvm::reverse(values)) {
    auto sides = llvm::map_to_vector(value.getUses(), [&](OpOperand &use) {
      double gain = gainOf(use);
      return gain == 0 ? 0 : sideOf(use.getOwner()->getResult(0)) * (gain > 0 ? 1 : -1);
    });
    // Whole numbers, such as the flags that a mask is made from, are exact already.
    bool isFree = !isAccumulator(value) && !fixedEncodingOf(value);
    if (isEnd(value))
      sides_[value] = -1;
    else if (isFree && !sides.empty() && sides[0] != 0 && llvm::all_equal(sides))
      sides_[value] = sides[0];
  }
}

void Masks::makeRoom() const {
  // How far each value must be able to move, to take any logit well below all the others.
  DenseMap<Value, double> falls;
  for (auto [value, side] : sides_) {
    Range seen = annotatedRange(value).value_or(Range());
    bool end = isEnd(value);
    double &fall = falls[value] = end ? 2 * (seen.width() + kDepth) : 0;
    for (OpOperand &use : value.getUses())
      if (!end)
        fall = std::max(fall, falls.at(use.getOwner()->getResult(0)) / std::abs(gainOf(use)));
    if (auto constant = value.getDefiningOp<ConstantOp>()) {
      constant.setValueAttr(attributeOf(value.getContext(), shallow(constantOf(value), fall)));
    } else if (rangeOf(value) && !fixedEncodingOf(value)) {
      double room = end ? kDepth : fall;
      setRange(value, side < 0 ? std::min(seen.low, 0.0) - room : seen.low,
               side > 0 ? seen.high + room : seen.high);
      setBits(value, std::max(bitsOf(value), 16));
    }
  }
}

namespace {

struct FitMasks : impl::FitMasksBase<FitMasks> {
  void runOnOperation() override { Masks(getOperation()).makeRoom(); }
};

} // namespace
} // namespace dx
