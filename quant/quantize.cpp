#include "dialects/diagnostics.h"
#include "quant/output_stage.h"
#include "quant/passes.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {

#define GEN_PASS_DEF_QUANTIZE
#include "quant/passes.h.inc"

/// An accumulator below this is at most a 256th of a bias that overflows its offset.
static constexpr double kLongAccumulator = 0x1p22;

void Quantizer::run() {
  for (BlockArgument input : function_.getArguments()) {
    setEncoding(input, annotatedEncoding(input));
    function_.removeArgAttr(input.getArgNumber(), kRange);
    function_.removeArgAttr(input.getArgNumber(), kBits);
  }
  for (Operation &op : llvm::make_early_inc_range(function_.getOps())) {
    builder_.setInsertionPoint(&op);
    location_ = op.getLoc();
    if (isa<func::ReturnOp>(op))
      llvm::for_each(op.getOpOperands(), [&](OpOperand &output) { stored(output); });
    else if (!isa<ConstantOp>(op))
      atNode(&op, [&] { requireInterface<Quantizable>(&op, "quantization").quantize(*this); });
  }
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function_.front()))) {
    op.removeAttr(kRange);
    op.removeAttr(kBits);
    if (isOpTriviallyDead(&op))
      op.erase();
  }
  updateSignature(function_);
  releaseUnusedBlobs(function_->getParentOp());
}

static Range finiteRangeOf(const Tensor &tensor) {
  Range range;
  for (float value : tensor.values<float>()) {
    if (!std::isfinite(value))
      throw Error("cannot choose an integer range",
                  "one of its constants is infinite or not a number",
                  "replace that value with a finite one");
    range = {std::min<double>(range.low, value), std::max<double>(range.high, value)};
  }
  return range;
}

Encoding Quantizer::stored(OpOperand &operand, int constantBits) {
  Value value = operand.get();
  if (isFloat(value))
    storeAs(operand, encodingFor(finiteRangeOf(constantOf(value)), constantBits));
  else if (!isQuantized(value))
    throw Error("it reads accumulators that have no output stage", "", "run npu-fuse first");
  return Encoding::of(operand.get());
}

Encoding Quantizer::storedUniformly(OpOperand &operand, int constantBits) {
  Encoding encoding = stored(operand, constantBits);
  if (encoding.isUniform())
    return encoding;
  auto [low, high] = encoding.range();
  storeAs(operand, encodingFor(Range{low, high}, static_cast<int>(8 * bytesOf(encoding.storage))));
  return Encoding::of(operand.get());
}

void Quantizer::storeAs(OpOperand &operand, const Encoding &encoding) {
  Value value = operand.get();
  if (isFloat(value))
    operand.set(constant(encode(constantOf(value), encoding),
                         encoding.type(builder_.getContext(), shapeOf(value))));
  else if (!stored(operand).matches(encoding))
    operand.set(rescale(value, {}, encoding));
}

Encoding Quantizer::chooseEncoding(Value result) {
  // A part of a concatenation is made in its final encoding, and so is rounded only once.
  auto concat = result.hasOneUse() ? dyn_cast<ConcatOp>(*result.user_begin()) : nullptr;
  if (!concat || bitsOf(concat) < bitsOf(result))
    return annotatedEncoding(result);
  return chooseEncoding(concat).slice(concat.getBoxes()[result.use_begin()->getOperandNumber()]);
}

void Quantizer::setEncoding(Value result, const Encoding &encoding) {
  result.setType(encoding.type(builder_.getContext(), shapeOf(result)));
}

void Quantizer::setAccumulator(Value result, Meaning meaning, bool wide) {
  if (RangeAttr range = rangeOf(result)) {
    // Inputs in use go further than samples do, and a table has knots to spare.
    double low = *llvm::min_element(range.getLow().asArrayRef());
    double high = *llvm::max_element(range.getHigh().asArrayRef());
    meaning.range = {low - (high - low) / 4, high + (high - low) / 4};
  } else {
    double largest = meaning.bound * *llvm::max_element(meaning.scales);
    meaning.range = {-largest, largest};
  }
  result.setType(RankedTensorType::get(shapeOf(result), builder_.getIntegerType(wide ? 48 : 32)));
  accumulators_[result] = std::move(meaning);
}

Meaning Quantizer::meaningOf(Value value) const {
  if (!isQuantized(value))
    return accumulators_.at(value);
  Encoding encoding = Encoding::of(value);
  auto [low, high] = encoding.range();
  return {encoding.scales,
          {encoding.zeros.begin(), encoding.zeros.end()},
          static_cast<double>(std::max(-lowestOf(encoding.storage), highestOf(encoding.storage))),
          {low, high}};
}

Value Quantizer::rescale(Value input, const Stage &stage, const Encoding &output) {
  auto create = [&](Value from, Value added, const IntegerStage &integers, const Encoding &to) {
    auto list = [&](const Tensor &tensor) { return tensor ? constant(tensor) : nullptr; };
    std::array lists = {list(integers.scale), list(integers.addendScale), list(integers.table),
                        list(integers.outputScale)};
    const StageSettings &settings = integers.settings;
    return builder_.create<RescaleOp>(location_, to.type(builder_.getContext(), shapeOf(from)),
                                      from, lists[0], added, lists[1], lists[2], lists[3],
                                      settings.leftShift, settings.low, settings.high,
                                      settings.addAfter, settings.zeroPoint);
  };
  Meaning meaning = meaningOf(input);
  std::optional<Meaning> addend =
      stage.addend ? std::optional(meaningOf(stage.addend)) : std::nullopt;
  IntegerStage integers = quantizeStage(stage, meaning, addend, output);
  // Long accumulators count in such fine steps that an offset cannot hold an ordinary bias. They
  // are first stored in coarser ones. Those with a scale for each filter have made room already.
  bool isLong = npu::dtypeOf(input) == DType::I64 ||
                (meaning.scales.size() == 1 && meaning.bound > kLongAccumulator);
  if (integers.overflows && isLong && !isQuantized(input)) {
    Encoding coarser = encodingFor(meaning.range, 32);
    input = create(input, nullptr, quantizeStage({}, meaning, std::nullopt, coarser), coarser);
    Range range = meaning.range;
    meaning = meaningOf(input);
    meaning.range = range;
    integers = quantizeStage(stage, meaning, addend, output);
  }
  return create(input, stage.addend, integers, output);
}

Value Quantizer::constant(const Tensor &tensor, Type type) {
  return npu::GraphBuilder(builder_, location_).constant(tensor, type);
}

namespace {

struct Quantize : impl::QuantizeBase<Quantize> {
  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] { Quantizer(getOperation()).run(); })))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
