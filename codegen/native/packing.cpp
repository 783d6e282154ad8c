#include "codegen/native/packing.h"

#include "codegen/native/strips.h"
#include "targets/cost.h"

#include <cmath>

namespace dx {

static constexpr int64_t kMostPixels = 32;
/// Beside its weights, each channel has lists of about this many bytes.
static constexpr int64_t kListBytes = 24;
/// A copy runs beside the products, and so counts for this share of its cycles.
static constexpr double kCopyWeight = 0.5;
/// The cycles that the steps before strips take, whatever their size.
static constexpr int64_t kStripStart = 2000;

Window packedWindow(Window window, int64_t pixels) {
  window.kernel[1] += (pixels - 1) * window.stride[1];
  window.stride[1] *= pixels;
  return window;
}

/// Fills one tile of a view of `tensor`.
static void setTile(const Tensor &tensor, const Layout &view, DimsRef index, const Tensor &tile) {
  auto [layout, offset] = tileAt(view, tile.shape(), index);
  tensor.view(layout, offset).assign(tile);
}

Tensor packedWeights(const Tensor &weights, const Window &window, int64_t pixels, int32_t zero) {
  Dims shape = weights.shape();
  Tensor packed = Tensor::filled(
      weights.type(),
      {pixels * shape[0], shape[1], packedWindow(window, pixels).kernel[1], shape[3]}, zero);
  // Each pixel's filters go into that pixel's window.
  Layout windows = windowed(packed.layout(), 2, shape[2], window.stride[1]);
  Tensor filters = weights.reshape({shape[0], shape[1], 1, shape[2], shape[3]});
  for (int64_t pixel = 0; pixel < pixels; ++pixel)
    setTile(packed, windows, {pixel, 0, pixel, 0, 0}, filters);
  return packed;
}

static double copyCycles(const Placement &view, const Target &target) {
  Command copy{.engine = Engine::Vector, .opcode = Opcode::Copy};
  copy.add({Slot::Output, view.type, 1, 0, view.layout});
  return kCopyWeight * static_cast<double>(cycles(target, copy));
}

static bool hasDenseRows(const Layout &image) {
  return image.stride(2) == image.size(3) && (image.size(3) == 1 || image.stride(3) == 1);
}

/// The channels of a packed layer cannot be cut, so its smallest tile must leave much room.
static bool fitsPacked(const ThinLayer &layer, int64_t weights, const Machine &machine) {
  int64_t window = layer.window.span(0, 1) * layer.window.span(1, 1) * layer.input.layout.size(3);
  return window * bytesOf(layer.input.type) + weights * bytesOf(layer.weightType) <=
         machine.sramBytes / 8;
}

static double copiesOf(const ThinLayer &layer, const Packing &packing, const Target &target) {
  double cycles = (packing.denseInput ? copyCycles(layer.input, target) : 0) +
                  (packing.denseOutput ? copyCycles(layer.output, target) : 0) +
                  (packing.denseAddend ? copyCycles(layer.addend.value(), target) : 0);
  if (!packing.strips)
    return cycles;
  int64_t runs = layer.input.layout.size(1) * layer.output.layout.size(2) / packing.pixels;
  int64_t runBytes = packedWindow(layer.window, packing.pixels).kernel[1] *
                     layer.input.layout.size(3) * bytesOf(layer.input.type);
  return cycles + kCopyWeight * static_cast<double>(runs * ceilDiv(runBytes, kDmaBytesPerCycle) +
                                                    kStripStart);
}

/// Of one core's share.
static double packedCycles(const ThinLayer &layer, const Packing &packing, const Target &target,
                           const Machine &machine) {
  Window window = packedWindow(layer.window, packing.pixels);
  Dims shape = layer.output.layout.shape();
  shape[shape[1] > 1 ? 1 : 2] = ceilDiv(shape[shape[1] > 1 ? 1 : 2], machine.cores);
  Layout input =
      packing.denseInput ? Layout::rowMajor(layer.input.layout.shape()) : layer.input.layout;
  if (packing.strips) {
    input = Layout::rowMajor(
        {1, shape[2] / packing.pixels, input.size(1), window.kernel[1] * input.size(3)});
    if (input.size() * bytesOf(layer.input.type) > machine.sramBytes / 4)
      return INFINITY;
    window = windowOnStrips(window);
  }
  auto cyclesFor = [&](int64_t columns, int64_t pixels) {
    Command command{.engine = Engine::Matrix, .opcode = Opcode::Dense, .window = window};
    command.add({Slot::Input, layer.input.type, 1, 0, input});
    command.add(
        {Slot::Other, layer.weightType, 1, 0,
         Layout::rowMajor({pixels * shape[3], window.kernel[0], window.kernel[1], input.size(3)})});
    command.add({Slot::Output, layer.output.type, 1, 0,
                 Layout::rowMajor({1, shape[1], columns, pixels * shape[3]})});
    return pixels > 0 ? cycles(target, command) : 0;
  };

  int64_t weights = packing.pixels * shape[3] * (window.taps() * input.size(3) + kListBytes);
  if ((packing.pixels > 1 || packing.strips) && !fitsPacked(layer, weights, machine))
    return INFINITY;
  // Every stripe has a command for the columns that are left over, and there may be several.
  int64_t products = cyclesFor(shape[2] / packing.pixels, packing.pixels) +
                     4 * cyclesFor(1, shape[2] % packing.pixels);
  int64_t own =
      shape[0] * products + weights * bytesOf(layer.weightType) / machine.dramBytesPerCycle;
  return static_cast<double>(own) +
         copiesOf(layer, packing, target) / static_cast<double>(machine.cores);
}

Packing choosePacking(const ThinLayer &layer, const Target &target, const Machine &machine) {
  // A small gain is not worth the larger weights, nor the slower simulation.
  constexpr double leastGain = 0.03;
  Packing best;
  double fewest = packedCycles(layer, best, target, machine);
  auto consider = [&](const Packing &packing) {
    if (double cycles = packedCycles(layer, packing, target, machine);
        cycles < (1 - leastGain) * fewest)
      std::tie(best, fewest) = std::pair(packing, cycles);
  };
  int64_t columns = layer.output.layout.size(2);
  bool mayTakeStrips = isDense(layer.input.layout) && layer.input.layout.size(0) == 1 &&
                       layer.output.layout.size(1) > 1 &&
                       layer.window.dilation == Window().dilation && !layer.addend;
  for (int64_t pixels = 1;
       pixels <= (layer.window.dilation[1] == 1 ? std::min(columns, kMostPixels) : 1); ++pixels) {
    Packing packing{.pixels = pixels,
                    .denseOutput = pixels > 1 && !hasDenseRows(layer.output.layout),
                    .denseAddend =
                        pixels > 1 && layer.addend && !hasDenseRows(layer.addend->layout)};
    consider(packing);
    packing.denseInput = true;
    if (!isDense(layer.input.layout))
      consider(packing);
    if (mayTakeStrips && columns % pixels == 0)
      consider({.pixels = pixels, .strips = true, .denseOutput = packing.denseOutput});
  }
  return best;
}

/// Views an operand that has the output's shape with so many columns, `pixels` at once.
static void packColumns(Operand &operand, Span columns, int64_t pixels) {
  Dims shape = replaced(operand.layout.shape(), 2, columns.size());
  operand.address += operand.layout.offsetOf({0, 0, columns.begin}) * bytesOf(operand.type);
  operand.layout =
      reshaped(cropped(operand.layout, shape), {1, shape[1], shape[2] / pixels, pixels * shape[3]})
          .value();
}

/// The part of a product that gives these columns, `pixels` at once. Its input is left whole.
static Command columnsOf(Command command, Span columns, int64_t pixels) {
  int64_t channels = command.at(Slot::Output).layout.size(3);
  for (Operand &operand : command.operands) {
    bool ofInput = operand.slot == Slot::Input ||
                   (operand.slot == Slot::ZeroPoints && command.opcode == Opcode::Dense);
    if (operand.slot == Slot::Output || operand.slot == Slot::Addend)
      packColumns(operand, columns, pixels);
    else if (!ofInput && operand.slot != Slot::Table && operand.layout.size(0) > 1)
      operand.layout =
          cropped(operand.layout, replaced(operand.layout.shape(), 0, pixels * channels));
  }
  // The input starts where the first window does, unless that is in the padding.
  Operand &input = command.operands.front();
  int64_t &pad = command.window.padBefore[1];
  int64_t start = columns.begin * command.window.stride[1] - pad;
  int64_t skipped = std::clamp<int64_t>(start, 0, input.layout.size(2) - 1);
  input.address += skipped * input.layout.stride(2) * bytesOf(input.type);
  input.layout =
      cropped(input.layout, replaced(input.layout.shape(), 2, input.layout.size(2) - skipped));
  if (command.opcode == Opcode::Dense)
    command.window.kernel[1] = command.at(Slot::Other).layout.size(2);
  command.window.stride[1] *= pixels;
  // Windows that lie wholly past the input must see none of it.
  pad = start > skipped ? command.window.span(1, columns.size() / pixels) : skipped - start;
  return command;
}

llvm::SmallVector<Command, 1> packDense(const Command &command, int64_t pixels) {
  int64_t columns = command.at(Slot::Output).layout.size(2);
  int64_t whole = columns / pixels * pixels;
  llvm::SmallVector<Command, 1> commands;
  if (whole > 0)
    commands.push_back(columnsOf(command, {0, whole}, pixels));
  if (whole < columns)
    commands.push_back(columnsOf(command, {whole, columns}, columns - whole));
  return commands;
}

int64_t chooseMergedGroups(DimsRef weights, int64_t groups, int64_t pixels, const Target &target,
                           const Machine &machine) {
  auto cyclesWith = [&](int64_t merged) {
    Layout filters = Layout::rowMajor(replaced(weights, 3, merged * weights[3]));
    Command command{.engine = Engine::Matrix,
                    .opcode = Opcode::Dense,
                    .window = {.kernel = {weights[1], weights[2]}}};
    command.add(
        {Slot::Input, DType::U8, 1, 0, Layout::rowMajor({1, 1, pixels, groups * weights[3]})});
    command.add({Slot::Other, DType::I8, 1, 0, filters});
    command.add({Slot::Output, DType::U8, 1, 0, Layout::rowMajor({1, 1, pixels, weights[0]})});
    return cycles(target, command) / machine.cores + filters.size() / machine.dramBytesPerCycle;
  };
  int64_t best = 1;
  for (int64_t merged = 2; merged <= groups; ++merged)
    best = groups % merged == 0 && cyclesWith(merged) < cyclesWith(best) ? merged : best;
  return best;
}

Tensor mergedWeights(const Tensor &weights, int64_t groups, int64_t merged, int32_t zero) {
  Dims shape = weights.shape();
  Tensor result = Tensor::filled(weights.type(), replaced(shape, 3, merged * shape[3]), zero);
  int64_t each = shape[0] / groups;
  for (int64_t group = 0; group < groups; ++group)
    setTile(result, result.layout(), {group, 0, 0, group % merged},
            weights.slice(0, group * each, each));
  return result;
}

int64_t chooseDepthwisePixels(const ThinLayer &layer, const Target &target,
                              const Machine &machine) {
  int64_t channels = layer.output.layout.size(3);
  int64_t rows = ceilDiv(layer.output.layout.size(1), machine.cores);
  int64_t columns = layer.output.layout.size(2);
  if (layer.window.stride[1] > 1 || channels == 1 || !hasDenseRows(layer.input.layout) ||
      !hasDenseRows(layer.output.layout))
    return 1;
  auto cyclesFor = [&](int64_t width, int64_t pixels) {
    Command command{.engine = Engine::Matrix, .opcode = Opcode::Depthwise};
    for (Slot slot : {Slot::Input, Slot::Other, Slot::Output})
      command.add({slot, DType::U8, 1, 0, Layout::rowMajor({1, rows, width, pixels * channels})});
    return cycles(target, command);
  };
  // The edges take two more commands for each stripe, of which there may be several.
  int64_t starts = 7 * cycles(target, {.engine = Engine::Matrix});
  auto total = [&](int64_t pixels) {
    return cyclesFor(columns / pixels, pixels) + (pixels == 1 ? 0 : cyclesFor(pixels, 1) + starts);
  };
  int64_t best = 1;
  for (int64_t pixels = 2;
       pixels <= kMostPixels && pixels * channels <= 9 * target.matrix_outputs(); ++pixels)
    if (10 * total(pixels) < 9 * total(best) &&
        fitsPacked(layer, pixels * channels * (layer.window.taps() + kListBytes), machine))
      best = pixels;
  return best;
}

llvm::SmallVector<Command, 1> packDepthwise(const Command &command, int64_t pixels,
                                            const Target &target) {
  const Layout &output = command.at(Slot::Output).layout;
  Command plain = columnsOf(command, {0, output.size(2)}, 1);
  // The columns whose windows meet no padding. The last edge must start inside the input.
  int64_t first = command.window.padBefore[1];
  int64_t width = command.at(Slot::Input).layout.size(2);
  int64_t inner =
      std::min(output.size(2) - first, width - std::max<int64_t>(command.window.span(1, 1) - 1, 1));
  bool dense = llvm::all_of(command.operands, [&](const Operand &operand) {
    return isList(operand.slot) || operand.slot == Slot::Other || hasDenseRows(operand.layout);
  });
  if (!dense || inner < pixels)
    return {plain};
  Span middle{first, first + inner / pixels * pixels};
  llvm::SmallVector<Command, 1> commands = {columnsOf(command, middle, pixels)};
  // A packed pixel starts at every column, so the view of the input overlaps itself.
  Layout &input = commands[0].operands.front().layout;
  Layout rows = reshaped(input, {1, input.size(1), input.size(2) * input.size(3)}).value();
  input = windowed(rows, 2, pixels * input.size(3), input.size(3));
  for (Span edge : {Span{0, middle.begin}, Span{middle.end, output.size(2)}})
    if (edge.size() > 0)
      commands.push_back(columnsOf(command, edge, 1));
  int64_t total = 0;
  for (const Command &each : commands)
    total += cycles(target, each);
  return total < cycles(target, plain) ? commands : llvm::SmallVector<Command, 1>{plain};
}

} // namespace dx
