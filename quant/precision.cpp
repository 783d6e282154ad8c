#include "dialects/npu/builder.h"
#include "quant/encodings.h"
#include "quant/passes.h"
#include "quant/spectra.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_CHOOSEBITS
#include "quant/passes.h.inc"

namespace {

constexpr int64_t kSmallInput = 4096;

bool isProduct(Operation *op) { return isa<ConvOp, MatMulOp>(op); }

/// Whether a matrix product reads the value as it is stored, and would pay for more bits.
bool feedsProduct(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    return isProduct(user) ||
           ((onlyPicks(user) || isa<ConcatOp>(user)) && feedsProduct(user->getResult(0)));
  });
}

/// Has each product that reads the value read a copy, which can have fewer bits.
void copyForProducts(Value value) {
  for (OpOperand &use : llvm::make_early_inc_range(value.getUses())) {
    Operation *user = use.getOwner();
    OpBuilder builder(user);
    if (isProduct(user))
      use.set(GraphBuilder(builder, user->getLoc()).pointwise(value, {}));
    else if (onlyPicks(user))
      copyForProducts(user->getResult(0));
  }
}

/// Hands what the stage asks for to the value that it copies. False if that cannot grant it.
bool handUp(PointwiseOp stage) {
  std::optional<Encoding> fixed = fixedEncodingOf(stage);
  Value source = stage.getInput();
  bool alone = source.hasOneUse();
  while (onlyPicks(source.getDefiningOp())) {
    source = source.getDefiningOp()->getOperand(0);
    alone = alone && source.hasOneUse();
  }
  bool isFree = choosesEncoding(source) && !fixedEncodingOf(source);
  if (fixed && isFree && alone)
    fixEncoding(source, *fixed);
  if (fixed)
    return fixedEncodingOf(source) && fixedEncodingOf(source).value().matches(*fixed);
  if (RangeAttr range = rangeOf(stage); range && isFree && alone)
    setRanges(source, range.getLow(), range.getHigh());
  // A decision or a steep function needs its bits even if products must then read a copy.
  if (isFree && bitsOf(stage) == 32 && bitsOf(source) < 32)
    copyForProducts(source);
  if (isFree && (bitsOf(stage) == 32 || !feedsProduct(source)))
    setBits(source, std::max(bitsOf(source), bitsOf(stage)));
  // A copy adds no precision, but only arguments of 32 bits get several tables.
  return bitsOf(stage) < 32 || bitsOf(source) == 32;
}

/// Such as a norm's inverse deviation. It is small, and its errors scale all that it multiplies.
bool isSteepFactor(Value value) {
  auto stage = value.getDefiningOp<PointwiseOp>();
  return stage && !stage.getFunction().asClamp() && bitsOf(originOf(stage.getInput())) == 32 &&
         llvm::all_of(value.getUsers(), llvm::IsaPred<BinaryOp, ReshapeOp, BroadcastOp>) &&
         !feedsProduct(value);
}

/// The bits that an input should keep while its products read a copy, or 8 for no copy. Others may
/// read it too, as with a recurrent state. Or it is small and rearranged on the way, and then only
/// the copy has the channels that need their own scales.
int bitsBesideCopy(Value value) {
  int bits = 8;
  for (Operation *user : value.getUsers()) {
    if (!onlyPicks(user)) {
      bits = std::max(bits, isProduct(user) || isa<ConcatOp>(user) ? 8 : 16);
      continue;
    }
    Value result = user->getResult(0);
    bool rearranges =
        isa<ReshapeOp>(user) ? channelsOf(result) != channelsOf(value) : !sourceChannels(user);
    bool feedsWeights = llvm::any_of(result.getUsers(), llvm::IsaPred<ConvOp>);
    bits = std::max(bits, rearranges && feedsWeights && channelsOf(result) > 1 &&
                                  product(shapeOf(result)) <= kSmallInput
                              ? 32
                              : bitsBesideCopy(result));
  }
  return bits;
}

void copyInputForProducts(Value input) {
  if (isOnHost(input.getType()) || isPinned(input) || !feedsProduct(input) ||
      bitsBesideCopy(input) == 8)
    return;
  int bits = bitsBesideCopy(input);
  copyForProducts(input);
  if (!feedsProduct(input))
    setBits(input, bits);
}

/// Pixels that are only padded or rearranged stay exact.
void keepEncodingOfParts(ConcatOp concat) {
  std::optional<Encoding> shared;
  for (Value part : concat.getParts()) {
    if (constantOf(part) && extremesOf(constantOf(part)) == Range())
      continue;
    std::optional<Encoding> own =
        fixedEncodingOf(originOf(part)) ? plannedEncoding(part) : std::nullopt;
    if (!own || (shared && !shared->matches(*own)))
      return;
    shared = own;
  }
  if (shared && !isPinned(concat))
    fixEncoding(concat,
                shared->pick(llvm::map_to_vector(llvm::seq(channelsOf(concat)), [&](int64_t c) {
                  return c % std::ssize(shared->scales);
                })));
}

void widenWhereCheap(ArrayRef<Value> values) {
  DenseSet<Value> beforeProducts;
  auto leadsToProduct = [&](Operation *user) {
    return isProduct(user) ||
           (!isa<HostOp, func::ReturnOp>(user) && beforeProducts.contains(user->getResult(0)));
  };
  for (Value value : llvm::reverse(values)) {
    if (llvm::any_of(value.getUsers(), leadsToProduct))
      beforeProducts.insert(value);
    bool isCheap = comesFromHost(value) ? !feedsProduct(value) : !beforeProducts.contains(value);
    if (isCheap && choosesEncoding(value) && !isPinned(value))
      setBits(value, 16);
  }
}

/// Whether the value has more than 8 bits, or may take them over from its parts.
bool mayBeWide(Value value) {
  Operation *op = originOf(value).getDefiningOp();
  return bitsOf(originOf(value)) > 8 ||
         (isa_and_present<ConcatOp, SelectOp>(op) && llvm::any_of(op->getOperands(), mayBeWide));
}

void narrowOperandsOf(Operation *product) {
  OpBuilder builder(product);
  for (OpOperand &operand : product->getOpOperands()) {
    if (mayBeWide(operand.get()))
      operand.set(GraphBuilder(builder, product->getLoc()).pointwise(operand.get(), {}));
    if (!fixedEncodingOf(originOf(operand.get())))
      setBits(originOf(operand.get()), 8);
  }
}

void narrowResultOf(Operation *product) {
  for (Operation *stage : product->getUsers())
    if (!isPinned(stage->getResult(0)))
      setBits(stage->getResult(0), 8);
}

struct ChooseBits : impl::ChooseBitsBase<ChooseBits> {
  using ChooseBitsBase::ChooseBitsBase;

  void runOnOperation() override {
    // All are found first, or a function of such a factor would be taken for one too.
    SmallVector<Value> factors(llvm::make_filter_range(valuesOf(getOperation()), isSteepFactor));
    for (Value factor : factors)
      if (!isPinned(factor))
        setBits(factor, 32);

    for (PointwiseOp stage : llvm::to_vector(getOperation().getOps<PointwiseOp>()))
      if (isPinned(stage) && !isAccumulator(stage.getInput()) &&
          Stage::of(stage).changesNothing() && handUp(stage)) {
        stage.replaceAllUsesWith(stage.getInput());
        stage.erase();
      }
    widenSpectra(getOperation());
    llvm::for_each(getOperation().getOps<ConcatOp>(), keepEncodingOfParts);
    if (!narrowResults)
      llvm::for_each(getOperation().getArguments(), copyInputForProducts);
    for (Operation &op : getOperation().getOps()) {
      if (isProduct(&op) && narrowOperands)
        narrowOperandsOf(&op);
      if (isProduct(&op) && narrowResults)
        narrowResultOf(&op);
    }
    widenWhereCheap(valuesOf(getOperation()));
  }
};

} // namespace
} // namespace dx
