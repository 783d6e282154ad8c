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
  for (BlockArgument input : function_.getArguments())
    if (!isOnHost(input.getType()))
      setEncoding(input, annotatedEncoding(input));
  for (Operation &op : llvm::make_early_inc_range(function_.getOps())) {
    builder_.setInsertionPoint(&op);
    location_ = op.getLoc();
    if (isa<func::ReturnOp>(op))
      storeForHost(&op);
    else if (!isa<ConstantOp>(op))
      atNode(&op, [&] { requireInterface<Quantizable>(&op, "quantization").quantize(*this); });
  }
  llvm::for_each(valuesOf(function_), removeAnnotations);
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(function_.front())))
    if (isOpTriviallyDead(&op))
      op.erase();
  updateSignature(function_);
}

void Quantizer::storeForHost(Operation *op) {
  for (OpOperand &operand : op->getOpOperands())
    if (!isOnHost(operand.get().getType()))
      stored(operand);
}

/// Whole numbers stay exact if they fit. Where 16 bits are allowed, so are 32 for them.
static Encoding constantEncoding(const Tensor &tensor, int bits) {
  Range range = extremesOf(tensor);
  if (!std::isfinite(range.width()))
    throw Error("cannot choose an integer range",
                "one of its constants is infinite or not a number",
                "replace that value with a finite one");
  bool exact = isWhole(tensor) && (bits > 8 || range.with({}).width() <= UINT8_MAX);
  return exact ? Encoding::whole(std::llround(range.low), std::llround(range.high))
               : encodingFor(range, bits);
}

Encoding Quantizer::stored(OpOperand &operand, int constantBits) {
  Value value = operand.get();
  if (isFloat(value)) {
    Tensor values = constantOf(value);
    auto [low, high] = extremesOf(values);
    storeAs(operand, constantEncoding(values, constantBits));
    setRange(operand.get(), low, high);
  } else if (!isQuantized(value)) {
    throw Error("it reads accumulators that have no output stage", "", "run npu-fuse first");
  }
  return Encoding::of(operand.get());
}

Encoding Quantizer::storedUniformly(OpOperand &operand, int constantBits) {
  Encoding encoding = stored(operand, constantBits);
  if (encoding.isUniform())
    return encoding;
  storeAs(operand,
          encodingFor(extremesOf(encoding), static_cast<int>(8 * bytesOf(encoding.storage))));
  return Encoding::of(operand.get());
}

Encoding Quantizer::storedNarrowly(OpOperand &operand, int constantBits) {
  if (storedUniformly(operand, constantBits).storage == DType::I32)
    storeAs(operand, encodingFor(meaningOf(operand.get()).range, 16));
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
  // A part of a concatenation or a choice is made in its final encoding, and so is rounded once.
  if (!result.hasOneUse() || fixedEncodingOf(result))
    return annotatedEncoding(result);
  Operation *user = *result.user_begin();

  // Such a part may be reshaped on its way.
  Value target = result;
  while (isa<ReshapeOp>(user) && user->hasOneUse() &&
         channelsOf(user->getResult(0)) == channelsOf(result)) {
    target = user->getResult(0);
    user = *target.user_begin();
  }
  unsigned part = target.use_begin()->getOperandNumber();
  auto concat = dyn_cast<ConcatOp>(user);
  bool isPart = concat || (isa<SelectOp>(user) && part > 0);
  if (!isPart || bitsOf(user->getResult(0)) < bitsOf(result))
    return annotatedEncoding(result);
  Encoding whole = chooseEncoding(user->getResult(0));
  return concat ? whole.slice(concat.getBoxes()[part]) : whole;
}

void Quantizer::setEncoding(Value result, const Encoding &encoding) {
  result.setType(encoding.type(builder_.getContext(), shapeOf(result)));
}

void Quantizer::setAccumulator(Value result, Meaning meaning, bool wide) {
  if (std::optional<Range> seen = annotatedRange(result)) {
    // Inputs in use go further than samples do, and a table has knots to spare.
    meaning.range = {seen->low - seen->width() / 4, seen->high + seen->width() / 4};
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
  // 32 bits hold far more than they will get.
  if (auto seen = encoding.storage == DType::I32 ? annotatedRange(value) : std::nullopt)
    std::tie(low, high) =
        std::pair(kHeadroom * std::min(seen->low, 0.0), kHeadroom * std::max(seen->high, 0.0));
  return {encoding.scales,
          {encoding.zeros.begin(), encoding.zeros.end()},
          static_cast<double>(std::max(-lowestOf(encoding.storage), highestOf(encoding.storage))),
          {low, high}};
}

/// Whether each stored integer would come out of the stage as it went in.
static bool keepsIntegers(const Encoding &input, const Stage &stage, const Encoding &output) {
  if (stage.addend || !stage.isUniform() || !stage.function.isIdentity() || !input.isUniform() ||
      !output.isUniform() || input.storage != output.storage)
    return false;
  return llvm::all_of(
      std::array{lowestOf(input.storage), highestOf(input.storage)}, [&](int64_t end) {
        double real = static_cast<double>(end - input.zero(0)) * input.scale(0) * stage.scale[0] +
                      stage.bias[0];
        return std::abs(real / output.scale(0) + output.zero(0) - static_cast<double>(end)) < 0.25;
      });
}

Value Quantizer::rescale(Value input, const Stage &stage, const Encoding &output) {
  if (isQuantized(input) && keepsIntegers(Encoding::of(input), stage, output))
    return builder_.create<ReshapeOp>(location_, output.type(builder_.getContext(), shapeOf(input)),
                                      input);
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
