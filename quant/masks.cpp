#include "quant/masks.h"

#include "kernels/real.h"
#include "quant/encodings.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

/// A logit this far below the others adds nothing to a softmax of 16 bits.
static constexpr double kDepth = 16;

/// Whether this is where a decomposed softmax reads its logits.
static bool isLogits(OpOperand &use) {
  auto stage = dyn_cast<PointwiseOp>(use.getOwner());
  return stage && use.getOperandNumber() == 0 && stage.getAddend() &&
         stage.getFunction() == call("exp", min(Formula(), 0));
}

/// By how much the op's result falls when this operand falls by one. Zero if that varies.
static double gainOf(OpOperand &use) {
  Operation *op = use.getOwner();
  bool first = use.getOperandNumber() == 0;
  if (auto stage = dyn_cast<PointwiseOp>(op)) {
    float gain =
        first ? *llvm::min_element(stage.getScale()) : stage.getAddendScale().convertToFloat();
    return stage.getFunction().isIdentity() ? std::max(gain, 0.0F) : 0;
  }
  return isa<ViewOp, ConcatOp>(op) || (isa<SelectOp>(op) && !first) ? 1 : 0;
}

/// A constant mask whose masked values lie only `fall` below the others.
static Tensor shallow(const Tensor &mask, double fall) {
  float lowest = std::min(kernels::real::extremesOf(mask, kMasked).low, 0.0F);
  Tensor result = mask.clone();
  max(Formula(), std::floor(lowest - fall)).apply(result.values<float>());
  return result;
}

Masks::Masks(func::FuncOp function) {
  SmallVector<Value> values = valuesOf(function);
  for (Value value : llvm::reverse(values)) {
    auto leadsToLogits = [&](OpOperand &use) {
      return gainOf(use) > 0 && values_.contains(use.getOwner()->getResult(0));
    };
    // The softmax also finds the largest logit, perhaps in slices.
    auto isSoftmax = [](OpOperand &use) { return isLogits(use) || onlyPicks(use.getOwner()); };
    bool logits =
        llvm::any_of(value.getUses(), isLogits) && llvm::all_of(value.getUses(), isSoftmax);
    if (logits || (!value.use_empty() && !isAccumulator(value) &&
                   llvm::all_of(value.getUses(), leadsToLogits)))
      values_.insert(value);
  }
}

void Masks::makeRoom() const {
  // How far each value must be able to fall, to take any logit well below all the others.
  DenseMap<Value, double> falls;
  for (Value value : values_) {
    RangeAttr range = rangeOf(originOf(value));
    Range seen = range ? Range{range.getLow()[0], range.getHigh()[0]} : Range();
    bool logits = llvm::any_of(value.getUses(), isLogits);
    double fall = logits ? 2 * (seen.width() + kDepth) : 0;
    for (OpOperand &use : value.getUses())
      if (!logits)
        fall = std::max(fall, falls.at(use.getOwner()->getResult(0)) / gainOf(use));
    falls[value] = fall;
    if (auto constant = value.getDefiningOp<ConstantOp>()) {
      constant.setValueAttr(attributeOf(value.getContext(), shallow(constantOf(value), fall)));
    } else if (rangeOf(value) && !fixedEncodingOf(value)) {
      setRange(value, seen.low - (logits ? kDepth : fall), seen.high);
      setBits(value, std::max(bitsOf(value), 16));
    }
  }
}

} // namespace dx
