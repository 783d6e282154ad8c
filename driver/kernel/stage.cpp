#include "driver/kernel/stage.h"

#include "quant/output_stage.h"
#include "quant/table.h"
#include "support/error.h"

namespace dx {
namespace {

npu::Encoding encodingOf(const KernelView &view) { return {view.type, {view.scale}, {view.zero}}; }

/// The furthest that a stored value lies from the zero point.
double reachOf(const KernelView &view) {
  return static_cast<double>(
      std::max(view.zero - lowestOf(view.type), highestOf(view.type) - view.zero));
}

/// Of a sum of so many stored values.
Meaning meaningOf(const KernelView &view, int64_t count = 1) {
  auto times = static_cast<double>(count);
  Range one = extremesOf(encodingOf(view));
  return {{view.scale},
          {view.zero * times},
          static_cast<double>(std::max(-lowestOf(view.type), highestOf(view.type))) * times,
          {one.low * times, one.high * times}};
}

Meaning accumulators(double scale, double bound) {
  if (bound > 0x1p48)
    throw Error("the result could overflow 48 bits", "", "give one operand fewer bits");
  return {{scale}, {0}, bound, {-bound * scale, bound * scale}};
}

Meaning ofElementwise(const KernelView &a, const KernelView &b, Combine combine) {
  if (combine == Combine::Mul)
    return accumulators(a.scale * b.scale, reachOf(a) * reachOf(b));
  if (a.scale != b.scale)
    throw Error("the operands have different scales", std::format("{} and {}", a.scale, b.scale),
                "convert one of them; a sum can also use any command's 'add'");
  return isComparison(combine) ? accumulators(1, 1)
                               : accumulators(a.scale, reachOf(a) + reachOf(b));
}

/// Of a product, on top of its partial sums.
RawSums sumsOf(const KernelCommand &command, std::optional<RawSums> before) {
  const KernelView &other = command.other.value();
  int64_t depth = other.layout.size() / other.layout.size(0);
  RawSums sums{command.input.scale * other.scale,
               reachOf(command.input) * reachOf(other) * static_cast<double>(depth)};
  if (!command.partial)
    return sums;
  // Plain integers from elsewhere are taken as sums of this product's scale.
  double scale = before ? before->scale : command.partial->scale;
  if ((before || scale != 1) && std::abs(scale / sums.scale - 1) > 1e-6)
    throw Error("the partial sums have another scale than the product",
                std::format("{} and {}", scale, sums.scale), "give them as 'add'");
  double most = command.partial->type == DType::I64 ? 0x1p47 : 0x1p31;
  return {sums.scale, before ? sums.bound + before->bound : std::max(sums.bound, most)};
}

/// What comes into the output stage.
Meaning resultOf(const KernelCommand &command, std::optional<RawSums> partial) {
  const KernelView &input = command.input;
  bool adds = command.combine == Combine::Add;
  switch (command.opcode) {
  case Opcode::Dense:
  case Opcode::Depthwise: {
    auto [scale, bound] = sumsOf(command, partial);
    return accumulators(scale, bound);
  }
  case Opcode::Elementwise:
    return ofElementwise(input, command.other.value(), command.combine);
  case Opcode::Pool:
    return meaningOf(input, adds ? command.window.taps() : 1);
  case Opcode::Reduce: {
    int64_t count = input.layout.size() / command.output.layout.size();
    return command.combine == Combine::ArgMax ? accumulators(1, static_cast<double>(count))
                                              : meaningOf(input, adds ? count : 1);
  }
  default:
    return meaningOf(input);
  }
}

void checkLists(const KernelCommand &computation) {
  int64_t channels = withRank(computation.output.layout.shape(), Operand::kRank).back();
  for (const std::vector<float> *list : {&computation.scale, &computation.bias})
    if ((list->size() != 1 && std::ssize(*list) != channels) ||
        !llvm::all_of(*list, [](float x) { return std::isfinite(x); }))
      throw Error(std::format("a scale or a bias is one finite number, or {}: one for each channel",
                              channels));
}

/// The last window may reach into padding, but must start in the image.
void checkWindows(const KernelCommand &command) {
  if (command.input.layout.rank() > Operand::kRank || command.output.layout.rank() > Operand::kRank)
    return;
  Dims image = withRank(command.input.layout.shape(), Operand::kRank);
  Dims output = withRank(command.output.layout.shape(), Operand::kRank);
  for (int axis : {0, 1})
    if ((output[axis + 1] - 1) * command.window.stride[axis] - command.window.padBefore[axis] >=
        image[axis + 1])
      throw Error("the result has windows that lie outside the image",
                  std::format("{} from {}", shapeText(output), shapeText(image)));
}

/// Knots that are spread over all that the result could be may miss the activation's shape.
void checkTable(const KernelCommand &command, Range arguments) {
  Range results = extremesOf(encodingOf(command.output));
  if (command.addend) {
    Range added = meaningOf(*command.addend).range;
    arguments = {arguments.low + added.low, arguments.high + added.high};
  }
  if (isTooCoarse(command.activation, arguments, results, command.output.scale))
    throw Error(
        "a table is too coarse for the activation",
        std::format("its argument could be from {:g} to {:g}", arguments.low, arguments.high),
        "give the likely results as within=(low, high)");
}

} // namespace

IntegerForm integerFormOf(const KernelCommand &computation, std::optional<RawSums> partial) {
  bool isProduct = computation.opcode == Opcode::Dense || computation.opcode == Opcode::Depthwise;
  IntegerForm form{{.engine = isProduct ? Engine::Matrix : Engine::Vector,
                    .opcode = computation.opcode,
                    .combine = computation.combine,
                    .raw = computation.raw,
                    .window = computation.window}};
  if (computation.opcode == Opcode::Transpose)
    return form;
  bool centres = computation.other || computation.opcode == Opcode::Pool;
  form.command.inputZero = centres ? computation.input.zero : 0;
  form.command.otherZero = computation.other ? computation.other->zero : 0;
  if (isProduct || computation.opcode == Opcode::Pool)
    checkWindows(computation);
  if (computation.raw) {
    form.sums = sumsOf(computation, partial);
    return form;
  }

  checkLists(computation);
  Meaning result = resultOf(computation, partial);
  if (computation.within)
    result.range = {computation.within->first, computation.within->second};
  npu::Stage real{computation.activation, computation.scale, computation.bias};
  if (!computation.within && !computation.activation.asClamp())
    checkTable(computation, rangeThrough(result.range, real));
  IntegerStage stage = quantizeStage(
      real, result,
      computation.addend ? std::optional(meaningOf(*computation.addend)) : std::nullopt,
      encodingOf(computation.output));
  form.command.stage = stage.settings;
  for (const auto &[slot, list] : {std::pair(Slot::Scale, stage.scale),
                                   {Slot::AddendScale, stage.addendScale},
                                   {Slot::Table, stage.table},
                                   {Slot::OutputScale, stage.outputScale}})
    if (list)
      form.lists.emplace_back(slot, list);
  return form;
}

} // namespace dx
