#include "codegen/native/packing.h"

#include "codegen/native/strips.h"
#include "targets/cost.h"

#include <cmath>

namespace dx {

static constexpr int64_t kMostPixels = 32;
/// A copy runs beside the products, and so counts for this share of its cycles.
static constexpr double kCopyWeight = 0.5;
/// The cycles that the steps before strips take, whatever their size.
static constexpr int64_t kStripStart = 2000;

Window packedWindow(Window window, int64_t pixels) {
  window.kernel[1] += (pixels - 1) * window.stride[1];
  window.stride[1] *= pixels;
  return window;
}

Tensor packedWeights(const Tensor &weights, const Window &window, int64_t pixels, int32_t zero) {
  Dims shape = weights.shape();
  Tensor packed = Tensor::filled(
      weights.type(),
      {pixels * shape[0], shape[1], packedWindow(window, pixels).kernel[1], shape[3]}, zero);
  for (int64_t pixel = 0; pixel < pixels; ++pixel)
    packed.slice({{pixel * shape[0], 0, pixel * window.stride[1], 0}, shape}).assign(weights);
  return packed;
}

std::optional<Placement> packedImage(const Placement &image, int64_t pixels) {
  Dims shape = image.layout.shape();
  std::optional<Layout> layout =
      reshaped(image.layout, {shape[0], shape[1], shape[2] / pixels, shape[3] * pixels});
  if (!layout || (pixels > 1 && layout->stride(3) != 1))
    return std::nullopt;
  return image.with(*layout);
}

static double copyCycles(const Placement &view, const Target &target) {
  Runs runs(view.layout);
  return kCopyWeight * static_cast<double>(runs.count() * ceilDiv(runs.length * bytesOf(view.type),
                                                                  target.vector_lanes()));
}

/// Of one core's rows.
static double packedCycles(const ThinLayer &layer, const Packing &packing, const Target &target,
                           const Machine &machine) {
  Window window = packedWindow(layer.window, packing.pixels);
  Dims result = layer.output.layout.shape();
  result = {1, ceilDiv(result[1], machine.cores), result[2] / packing.pixels,
            result[3] * packing.pixels};
  Layout input =
      packing.denseInput ? Layout::rowMajor(layer.input.layout.shape()) : layer.input.layout;
  double copies = (packing.denseInput ? copyCycles(layer.input, target) : 0) +
                  (packing.denseOutput ? copyCycles(layer.output, target) : 0) +
                  (packing.denseAddend ? copyCycles(layer.addend.value(), target) : 0);
  if (packing.strips) {
    input = Layout::rowMajor({1, result[2], input.size(1), window.kernel[1] * input.size(3)});
    if (input.size() * bytesOf(layer.input.type) > machine.sramBytes / 4)
      return INFINITY;
    window = windowOnStrips(window);
    copies +=
        kCopyWeight * static_cast<double>(input.size(1) * input.size(2) *
                                              ceilDiv(input.size(3) * bytesOf(layer.input.type),
                                                      kDmaBytesPerCycle) +
                                          kStripStart);
  }
  Layout weights = Layout::rowMajor({result[3], window.kernel[0], window.kernel[1], input.size(3)});
  Command command{.engine = Engine::Matrix, .opcode = Opcode::Dense, .window = window};
  command.add({Slot::Input, layer.input.type, 1, 0, input});
  command.add({Slot::Other, layer.weightType, 1, 0, weights});
  command.add({Slot::Output, layer.output.type, 1, 0, Layout::rowMajor(result)});
  int64_t weightBytes =
      command.at(Slot::Other).bytes() + result[3] * Rescale::kWords * bytesOf(DType::I32);
  if (packing.pixels > 1 && weightBytes > machine.sramBytes / 8)
    return INFINITY;
  int64_t own = input.size(0) * cycles(target, command) + weightBytes / machine.dramBytesPerCycle;
  return static_cast<double>(own) + copies / static_cast<double>(machine.cores);
}

Packing choosePacking(const ThinLayer &layer, const Target &target, const Machine &machine) {
  // A small gain is not worth the larger weights, nor the slower simulation.
  constexpr double leastGain = 0.03;
  Packing best;
  double fewest = packedCycles(layer, best, target, machine);
  int64_t columns = layer.output.layout.size(2);
  bool mayTakeStrips = isDense(layer.input.layout) && layer.input.layout.size(0) == 1 &&
                       layer.window.dilation[0] == 1 && layer.window.dilation[1] == 1 &&
                       !layer.addend;
  for (int64_t pixels = 1; pixels <= (layer.window.dilation[1] == 1 ? kMostPixels : 1); ++pixels) {
    if (columns % pixels != 0)
      continue;
    for (auto [denseInput, strips] :
         {std::pair(false, false), {true, false}, {false, mayTakeStrips}}) {
      Packing packing{pixels, strips, denseInput, !packedImage(layer.output, pixels),
                      layer.addend && !packedImage(*layer.addend, pixels)};
      if (double cycles = packedCycles(layer, packing, target, machine);
          cycles < (1 - leastGain) * fewest)
        std::tie(best, fewest) = std::pair(packing, cycles);
    }
  }
  return best;
}

int64_t chooseDepthwisePixels(const Placement &output, const Target &target,
                              const Machine &machine) {
  int64_t channels = output.layout.size(3);
  int64_t rows = ceilDiv(output.layout.size(1), machine.cores);
  int64_t columns = output.layout.size(2);
  // The edges take two more commands for each stripe, of which there may be several.
  int64_t edges = 8 * (target.matrix_inputs() + target.matrix_outputs());
  auto passes = [&](int64_t pixels) { return ceilDiv(pixels * channels, target.matrix_outputs()); };
  auto cycles = [&](int64_t pixels) {
    return pixels == 1 ? rows * columns * passes(1)
                       : edges + rows * (columns / pixels * passes(pixels) + pixels * passes(1));
  };
  int64_t best = 1;
  for (int64_t pixels = 2; pixels <= kMostPixels && passes(pixels) <= 9; ++pixels)
    best = 10 * cycles(pixels) < 9 * cycles(best) ? pixels : best;
  return best;
}

/// The part of a depthwise command that gives these columns, `pixels` at once.
static Command columnsOf(Command command, Span columns, int64_t pixels) {
  int64_t channels = command.at(Slot::Output).layout.size(3);
  int64_t &pad = command.window.padBefore[1];
  int64_t width = command.at(Slot::Input).layout.size(2);
  int64_t skipped = std::max<int64_t>(0, columns.begin - pad);
  for (Operand &operand : command.operands) {
    Dims shape = operand.layout.shape();
    Dims steps(shape.size(), 1);
    if (operand.slot == Slot::Input) {
      // A packed pixel starts at every column, so the view overlaps itself.
      operand.address += skipped * operand.layout.stride(2) * bytesOf(operand.type);
      shape = {1, shape[1], width - skipped - (pixels - 1), pixels * channels};
    } else if (operand.slot == Slot::Output || operand.slot == Slot::Addend) {
      operand.address += columns.begin * operand.layout.stride(2) * bytesOf(operand.type);
      shape = {1, shape[1], columns.size() / pixels, pixels * channels};
      steps[2] = pixels;
    } else if (operand.slot != Slot::Table && shape[0] > 1) {
      shape[0] = pixels * channels;
    }
    operand.layout = cropped(operand.layout, shape, steps);
  }
  pad -= columns.begin - skipped;
  command.window.stride[1] = pixels;
  return command;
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
    return isList(operand.slot) || operand.slot == Slot::Other ||
           (operand.layout.stride(2) == output.size(3) && operand.layout.stride(3) == 1);
  });
  if (!dense || inner < pixels)
    return {plain};
  Span middle{first, first + inner / pixels * pixels};
  llvm::SmallVector<Command, 1> commands = {columnsOf(command, middle, pixels)};
  for (Span edge : {Span{0, middle.begin}, Span{middle.end, output.size(2)}})
    if (edge.size() > 0)
      commands.push_back(columnsOf(command, edge, 1));
  int64_t total = 0;
  for (const Command &each : commands)
    total += cycles(target, each);
  return total < cycles(target, plain) ? commands : llvm::SmallVector<Command, 1>{plain};
}

} // namespace dx
