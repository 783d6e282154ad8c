#include "targets/cost.h"

namespace dx {

static constexpr int64_t kVectorStartCycles = 16;
static constexpr int64_t kSramDmaStartCycles = 8;
static constexpr int64_t kDepthwiseTaps = 9;
static constexpr int64_t kPartialSumCycles = 4;

bool usesDram(const Command &command) {
  return llvm::any_of(command.operands, [](const Operand &operand) { return operand.cores == 0; });
}

/// The runs that are contiguous on both sides of a transfer, in elements of the side `slot`.
static Runs transferRuns(const Command &command, Slot slot) {
  Layout from = command.at(Slot::Input).layout;
  Layout to = command.at(Slot::Output).layout;
  coalesceTogether({&from, &to});
  bool contiguous = from.leaves().back().stride == 1 && to.leaves().back().stride == 1;
  const Layout &side = slot == Slot::Input ? from : to;
  Dims counts = side.shape();
  int64_t length = contiguous ? std::exchange(counts.back(), 1) : 1;
  return {length, cropped(side, counts)};
}

/// Each row starts a burst, so that time does not depend on the indices.
static int64_t gatheredBytes(const Target &target, const Operand &rows) {
  int64_t count = rows.layout.size() / rows.layout.size(3);
  return count * roundUp(rows.bytes() / count, target.dram_burst_bytes());
}

int64_t dramBytes(const Target &target, const Command &command) {
  if (command.opcode == Opcode::Gather)
    return gatheredBytes(target, command.at(Slot::Output));
  Slot slot = command.engine == Engine::Load ? Slot::Input : Slot::Output;
  const Operand &operand = command.at(slot);
  Runs runs = transferRuns(command, slot);
  int64_t width = bytesOf(operand.type);
  int64_t burst = target.dram_burst_bytes();
  // What a run costs depends only on where in a burst it starts, so count the runs at each place.
  llvm::SmallVector<int64_t, 64> counts(burst);
  counts[operand.address % burst] = 1;
  for (const Layout::Leaf &axis : runs.starts.leaves()) {
    int64_t step = axis.stride * width % burst;
    int64_t period = burst / std::gcd(step, burst);
    llvm::SmallVector<int64_t, 64> next(burst);
    for (int64_t place = 0; place < burst; ++place)
      for (int64_t i = 0; counts[place] > 0 && i < std::min(period, axis.size); ++i)
        next[(place + i * step) % burst] += counts[place] * ceilDiv(axis.size - i, period);
    counts = std::move(next);
  }
  int64_t bytes = 0;
  for (int64_t place = 0; place < burst; ++place)
    bytes += counts[place] == 0 ? 0 : counts[place] * roundUp(place + runs.length * width, burst);
  return bytes;
}

static int64_t sramTransferCycles(const Command &command) {
  Runs runs = transferRuns(command, Slot::Input);
  int64_t width = bytesOf(command.at(Slot::Input).type);
  return runs.count() * ceilDiv(runs.length * width, kDmaBytesPerCycle);
}

static int64_t densePasses(const Target &target, const Command &command) {
  const Layout &weights = command.at(Slot::Other).layout;
  const Layout &input = command.at(Slot::Input).layout;
  auto [rows, columns] = command.window.kernel;
  int64_t inputs = weights.size(3);
  bool rowIsOneRun = command.window.dilation[1] == 1 && command.groups() == 1 &&
                     (input.size(2) == 1 || input.stride(2) == inputs);
  int64_t passes = rowIsOneRun ? rows * ceilDiv(columns * inputs, target.matrix_inputs())
                               : rows * columns * ceilDiv(inputs, target.matrix_inputs());
  return command.groups() * ceilDiv(weights.size(0) / command.groups(), target.matrix_outputs()) *
         passes;
}

static int64_t matrixCycles(const Target &target, const Command &command) {
  const Layout &output = command.at(Slot::Output).layout;
  int64_t pixels = output.size() / output.size(3);
  int64_t columns = ceilDiv(output.size(3), target.matrix_outputs());
  int64_t products = command.opcode == Opcode::Dense
                         ? densePasses(target, command) * std::max(pixels, target.matrix_inputs())
                         : columns * ceilDiv(command.window.taps(), kDepthwiseTaps) * pixels;
  int64_t partials = (command.find(Slot::Partial) ? 1 : 0) + (command.raw ? 1 : 0);
  return products * bytesOf(command.at(Slot::Input).type) * bytesOf(command.at(Slot::Other).type) +
         partials * kPartialSumCycles * pixels * columns;
}

/// A stream's distinct bytes, and the cycles that its runs take.
static std::pair<int64_t, int64_t> streamCost(const Target &target, const Operand &stream) {
  Dims shape = stream.layout.shape();
  for (auto [size, stride] : llvm::zip(shape, stream.layout.strides()))
    size = stride == 0 ? 1 : size;
  Runs runs(cropped(stream.layout, shape));
  int64_t bytes = runs.length * bytesOf(stream.type);
  return {runs.count() * bytes, runs.count() * ceilDiv(bytes, target.vector_lanes())};
}

static int64_t vectorCycles(const Target &target, const Command &command) {
  const Operand &output = command.at(Slot::Output);
  if (command.opcode == Opcode::Transpose) {
    int64_t lanes = target.vector_lanes();
    const Layout &view = output.layout;
    return 2 * lanes * view.size(0) * view.size(1) * ceilDiv(view.size(2), lanes) *
           ceilDiv(view.size(3) * bytesOf(output.type), lanes);
  }
  auto widest = streamCost(target, output);
  if (command.opcode == Opcode::Pool)
    return widest.second * command.window.taps();
  if (command.opcode == Opcode::Resize)
    return widest.second * (command.at(Slot::Other).layout.size(3) - 1);
  // The output stage is free, but a select's addend is its condition.
  for (Slot slot :
       {Slot::Input, Slot::Other, command.opcode == Opcode::Select ? Slot::Addend : Slot::Output})
    if (const Operand *stream = command.find(slot))
      widest = std::max(widest, streamCost(target, *stream));
  return widest.second;
}

int64_t cycles(const Target &target, const Command &command) {
  bool idle = command.opcode == Opcode::Nop;
  if (command.engine == Engine::Matrix)
    return target.matrix_inputs() + target.matrix_outputs() +
           (idle ? 0 : matrixCycles(target, command));
  if (command.engine == Engine::Vector)
    return kVectorStartCycles + (idle ? 0 : vectorCycles(target, command));
  return kSramDmaStartCycles + (idle ? 0 : sramTransferCycles(command));
}

} // namespace dx
