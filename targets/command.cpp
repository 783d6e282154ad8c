#include "targets/command.h"

#include <bit>
#include <format>

namespace dx {

std::string_view nameOf(Engine engine) {
  return std::array{"load", "store", "matrix", "vector"}.at(static_cast<size_t>(engine));
}

std::string_view nameOf(Opcode opcode) {
  constexpr std::array<const char *, kOpcodes> names = {
      "nop",    "copy",      "dense",  "depthwise", "elementwise", "pool",
      "reduce", "transpose", "select", "resize",    "filter",      "gather"};
  return names.at(static_cast<size_t>(opcode));
}

std::string_view nameOf(Slot slot) {
  constexpr std::array<const char *, kSlots> names = {
      "input",       "other", "partial",      "addend", "output",
      "zero_points", "scale", "addend_scale", "table",  "output_scale"};
  return names.at(static_cast<size_t>(slot));
}

std::string_view nameOf(Combine combine) {
  return std::array{"add", "sub", "mul", "min", "max", "greater", "equal", "argmax"}.at(
      static_cast<size_t>(combine));
}

Operand Operand::list(Slot slot, int64_t count) {
  bool rescales = slot != Slot::Table && slot != Slot::ZeroPoints;
  return {.slot = slot,
          .type = slot == Slot::Table ? DType::I16 : DType::I32,
          .layout = Layout::rowMajor(rescales ? Dims{count, Rescale::kWords} : Dims{count})};
}

Runs Operand::byteRuns() const {
  // Order does not matter to a set of bytes, and in this one the runs are longest.
  llvm::SmallVector<Layout::Leaf, kRank> axes(layout.leaves());
  std::ranges::sort(axes, std::greater(), &Layout::Leaf::stride);
  Dims shape;
  Dims strides;
  for (const Layout::Leaf &axis : axes) {
    shape.push_back(axis.stride == 0 ? 1 : axis.size);
    strides.push_back(axis.stride * bytesOf(type));
  }
  shape.push_back(bytesOf(type));
  strides.push_back(1);
  return Runs(Layout(shape, strides));
}

bool Command::hasSlot(Slot slot) const {
  if (!isDma(engine))
    return slot != Slot::Partial || engine == Engine::Matrix;
  return slot == Slot::Input || slot == Slot::Output ||
         (slot == Slot::Other && opcode == Opcode::Gather && engine == Engine::Load);
}

const Operand *Command::find(Slot slot) const {
  const auto *found = std::ranges::find(operands, slot, &Operand::slot);
  return found == operands.end() ? nullptr : found;
}

void Command::add(Operand operand) {
  operands.insert(std::ranges::upper_bound(operands, operand.slot, {}, &Operand::slot),
                  std::move(operand));
}

int64_t Command::groups() const {
  return at(Slot::Input).layout.size(3) / at(Slot::Other).layout.size(3);
}

static std::string describe(const Operand &operand, int core) {
  std::string memory = operand.cores == 0            ? "dram:"
                       : operand.cores == 1U << core ? ""
                                                     : std::format("cores{:#b}:", operand.cores);
  std::string place = std::format(" {}={}{:#x}", nameOf(operand.slot), memory, operand.address);
  return isList(operand.slot)
             ? std::format("{}[{}]", place, operand.layout.size(0))
             : std::format("{}:{}{}", place, nameOf(operand.type), operand.layout.str());
}

std::string Command::str() const {
  std::string text = std::format("{}.{}", nameOf(engine), nameOf(opcode));
  if (opcode == Opcode::Elementwise || opcode == Opcode::Pool || opcode == Opcode::Reduce)
    text += std::format(".{}", nameOf(combine));
  for (const Operand &operand : operands)
    text += describe(operand, core);

  auto note = [&]<class T>(const char *name, const T &value, const T &usual) {
    if (value == usual)
      return;
    if constexpr (std::is_same_v<T, Window::Pair>)
      text += std::format(" {}={},{}", name, value[0], value[1]);
    else
      text += std::format(" {}={}", name, value);
  };
  const Command usual;
  note("raw", raw, usual.raw);
  note("kernel", window.kernel, usual.window.kernel);
  note("step", window.stride, usual.window.stride);
  note("dilation", window.dilation, usual.window.dilation);
  note("pad", window.padBefore, usual.window.padBefore);
  note("input_zero", inputZero, usual.inputZero);
  note("other_zero", otherZero, usual.otherZero);
  note("left_shift", stage.leftShift, usual.stage.leftShift);
  note("low", stage.low, usual.stage.low);
  note("high", stage.high, usual.stage.high);
  note("add_after", stage.addAfter, usual.stage.addAfter);
  note("output_zero", stage.zeroPoint, usual.stage.zeroPoint);
  for (int semaphore : waits)
    text += std::format(" wait={}", semaphore);
  for (Signal signal : signals)
    text += std::format(" signal={}:{}", signal.core, signal.semaphore);
  return text;
}

llvm::SmallVector<Access, 1> accessesOf(const Operand &operand) {
  Access access{kDram, operand.address, operand.byteRuns(), operand.slot == Slot::Output};
  if (operand.cores == 0)
    return {access};
  llvm::SmallVector<Access, 1> accesses;
  for (uint32_t cores = operand.cores; cores != 0; cores &= cores - 1) {
    access.memory = std::countr_zero(cores);
    accesses.push_back(access);
  }
  return accesses;
}

} // namespace dx
