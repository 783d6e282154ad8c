// What makes a command valid. The atom dialect's verifier and the simulator both ask here.
#include "targets/command.h"

#include <bit>
#include <format>

namespace dx {
namespace {

/// False when each axis steps past all that the axes with smaller strides reach.
bool overlapsItself(const Layout &layout) {
  llvm::SmallVector<Layout::Leaf, Operand::kRank> axes(layout.leaves());
  std::ranges::sort(axes, {}, &Layout::Leaf::stride);
  int64_t reach = 0;
  for (const Layout::Leaf &axis : axes) {
    if (axis.size > 1 && axis.stride <= reach)
      return true;
    reach += (axis.size - 1) * axis.stride;
  }
  return false;
}

/// Keeps the first rule that is broken.
class Rules {
public:
  explicit Rules(const Command &command) : command_(command) {}

  std::optional<std::string> check() {
    checkSlots();
    if (!fault_ && command_.opcode != Opcode::Nop)
      checkOperands();
    if (!fault_ && command_.opcode != Opcode::Nop)
      is(Opcode::Gather)       ? checkGather()
      : isDma(command_.engine) ? checkTransfer()
                               : checkComputation();
    return fault_;
  }

private:
  void require(bool holds, const char *rule, std::string_view subject = "") {
    if (!holds && !fault_)
      fault_ = subject.empty() ? rule : std::format("{} {}", subject, rule);
  }
  bool has(Slot slot) const { return command_.find(slot) != nullptr; }
  bool is(Opcode opcode) const { return command_.opcode == opcode; }
  DType type(Slot slot) const { return command_.at(slot).type; }
  bool isProduct() const { return is(Opcode::Dense) || is(Opcode::Depthwise); }
  const Layout &layout(Slot slot) const { return command_.at(slot).layout; }
  static bool isContiguous(const Layout &view, size_t axis) {
    return view.size(axis) == 1 || view.stride(axis) == 1;
  }

  void checkSlots() {
    Engine engine = command_.engine;
    bool isOwn = is(Opcode::Gather) ? engine == Engine::Load
                 : isDma(engine)    ? is(Opcode::Copy)
                                    : isProduct() == (engine == Engine::Matrix);
    require(is(Opcode::Nop) || isOwn, "the engine does not have this opcode");
    require(command_.waits.size() <= kMaxWaits && command_.signals.size() <= kMaxSignals,
            "a command has at most four waits and four signals");
    for (int semaphore : command_.waits)
      require(semaphore >= 0 && semaphore < kSemaphores, "a core has 64 semaphores");
    for (Signal signal : command_.signals)
      require(signal.semaphore >= 0 && signal.semaphore < kSemaphores, "a core has 64 semaphores");
    for (const Operand &operand : command_.operands)
      require(command_.hasSlot(operand.slot) && !is(Opcode::Nop),
              "is not an operand of this command", nameOf(operand.slot));
    require(is(Opcode::Nop) || (has(Slot::Input) && has(Slot::Output)),
            "it needs an input and an output");
    bool takesTwo = isProduct() || is(Opcode::Elementwise) || is(Opcode::Select) ||
                    is(Opcode::Resize) || is(Opcode::Gather);
    require(has(Slot::Other) == takesTwo,
            takesTwo ? "needs a second operand" : "has no second operand", nameOf(command_.opcode));
  }

  void checkOperands() {
    for (const Operand &operand : command_.operands) {
      std::string_view name = nameOf(operand.slot);
      if (isList(operand.slot)) {
        Operand list = Operand::list(operand.slot, layout(operand.slot).size(0));
        require(operand.type == list.type && operand.layout == list.layout,
                "is not a dense list of the right type", name);
      } else {
        require(operand.layout.rank() == Operand::kRank, "needs four axes", name);
      }
      double elements = 1;
      for (const Layout::Leaf &axis : operand.layout.leaves()) {
        require(axis.size > 0 && axis.stride >= 0, "has an empty axis or a negative stride", name);
        elements *= static_cast<double>(axis.size);
      }
      require(operand.slot != Slot::Output || !overlapsItself(operand.layout),
              "has strides that could write an element twice", name);
      require(elements <= 0x1p32, "has more than 2^32 elements", name);
      require(operand.type <= DType::I64, "must hold integers", name);
      require(operand.address % bytesOf(operand.type) == 0, "is not aligned to its elements", name);
    }
  }

  /// With `rows`, the output has so many along axis 2, whatever the input has.
  void checkSameElements(std::optional<int64_t> rows = std::nullopt) {
    Dims shape = layout(Slot::Input).shape();
    require(replaced(shape, 2, rows.value_or(shape[2])) == layout(Slot::Output).shape() &&
                type(Slot::Input) == type(Slot::Output),
            "input and output must have one shape and type");
  }

  void checkGather() {
    checkSameElements(layout(Slot::Other).size());
    uint32_t own = 1U << command_.core;
    require(command_.at(Slot::Input).cores == 0 && command_.at(Slot::Other).cores == own &&
                command_.at(Slot::Output).cores == own,
            "a gather reads DRAM, and has its indices and its output in its own SRAM");
    require(type(Slot::Other) == DType::I32, "indices have 32 bits");
    require(isContiguous(layout(Slot::Input), 3) && isContiguous(layout(Slot::Output), 3),
            "a gather's rows are contiguous");
  }

  void checkTransfer() {
    checkSameElements();
    uint32_t from = command_.at(Slot::Input).cores;
    uint32_t to = command_.at(Slot::Output).cores;
    bool loads = command_.engine == Engine::Load;
    require(from == 0 ? loads && to != 0
                      : from == 1U << command_.core && (to == 0 ? !loads : std::has_single_bit(to)),
            "a load reads DRAM, a store writes it, and either copies its own SRAM to one SRAM");
  }

  void checkComputation() {
    for (const Operand &operand : command_.operands)
      require(operand.cores == 1U << command_.core, "is not in this core's SRAM",
              nameOf(operand.slot));
    if (is(Opcode::Transpose)) {
      checkSameElements();
      require(command_.operands.size() == 2 && command_.stage == StageSettings(),
              "a transpose has no output stage");
      require(isContiguous(layout(Slot::Input), 2) && isContiguous(layout(Slot::Output), 3),
              "a transpose reads along axis 2 and writes along axis 3");
      return;
    }
    checkStreams();
    if (is(Opcode::Select))
      return checkSelect();
    if (is(Opcode::Filter))
      return checkFilter();
    checkStage();
    if (isProduct() || is(Opcode::Pool))
      checkWindow();
    if (isProduct())
      checkProduct();
    else if (is(Opcode::Resize))
      checkResize();
    else
      checkVectorShapes();
  }

  void checkSelect() {
    checkSameElements();
    require(layout(Slot::Other).shape() == layout(Slot::Output).shape() &&
                type(Slot::Other) == type(Slot::Output),
            "both choices must have the output's shape and type");
    require(has(Slot::Addend) && command_.operands.size() == 4 && command_.stage == StageSettings(),
            "a select has a condition, and no output stage");
  }

  void checkFilter() {
    checkSameElements(layout(Slot::Input).size(2) + 1);
    require(type(Slot::Input) == DType::I32 && command_.operands.size() == 2 &&
                command_.stage == StageSettings{.low = command_.stage.low},
            "a filter takes 32 bits, and has no output stage");
  }

  void checkResize() {
    const Layout &taps = layout(Slot::Other);
    int64_t rows = layout(Slot::Output).size(1);
    require(replaced(layout(Slot::Input).shape(), 1, rows) == layout(Slot::Output).shape(),
            "a resize changes only axis 1");
    require(type(Slot::Other) == DType::I32 && taps.size(3) > 1 &&
                taps.shape() == Dims{1, 1, rows, taps.size(3)},
            "a resize needs a position and weights, of 32 bits, for each output row");
  }

  void checkStreams() {
    bool broadcasts = is(Opcode::Copy) || is(Opcode::Elementwise) || is(Opcode::Select);
    for (const Operand &operand : command_.operands) {
      if (isList(operand.slot))
        continue;
      Slot slot = operand.slot;
      bool sums = slot == Slot::Partial || (slot == Slot::Output && command_.raw);
      bool factor = isProduct() && (slot == Slot::Input || slot == Slot::Other);
      require(sums ? bytesOf(operand.type) >= 4 : bytesOf(operand.type) <= (factor ? 2 : 4),
              "has a type that the engine does not take", nameOf(slot));
      require((factor && slot == Slot::Other) || isContiguous(operand.layout, 3) ||
                  (operand.layout.stride(3) == 0 && (broadcasts || slot == Slot::Addend)),
              "must have contiguous channels", nameOf(slot));
      if (slot == Slot::Partial || slot == Slot::Addend)
        require(operand.layout.shape() == layout(Slot::Output).shape(),
                "must have the output's shape", nameOf(slot));
    }
    auto checkZero = [&](Slot slot, int64_t zero) {
      DType type = has(slot) ? command_.at(slot).type : DType::I32;
      require(zero >= lowestOf(type) && zero <= highestOf(type),
              "has a zero point outside its type", nameOf(slot));
    };
    checkZero(Slot::Input, command_.inputZero);
    checkZero(Slot::Other, command_.otherZero);
  }

  void checkStage() {
    int64_t channels = layout(Slot::Output).size(3);
    for (Slot slot : {Slot::Scale, Slot::AddendScale, Slot::OutputScale})
      require(!has(slot) || layout(slot).size(0) == 1 || layout(slot).size(0) == channels,
              "needs one entry, or one for each channel", nameOf(slot));
    require(!has(Slot::ZeroPoints) ||
                ((isProduct() || is(Opcode::Pool)) &&
                 layout(Slot::ZeroPoints).size(0) == layout(Slot::Input).size(3)),
            "only products and pools take zero points, one for each input channel");
    require(!has(Slot::Table) || layout(Slot::Table).size(0) == kTableKnots,
            "a table has 513 knots");
    require(has(Slot::Addend) || !has(Slot::AddendScale), "addend_scale needs an addend");
    const StageSettings &stage = command_.stage;
    require(stage.low <= stage.high, "the clamp is empty");
    require(stage.leftShift >= 0 &&
                stage.leftShift <= (has(Slot::Scale) ? StageSettings::kMaxLeftShift : 0),
            "left_shift is at most 15, and needs a scale");
    require(!command_.raw || (isProduct() && stage == StageSettings() && !has(Slot::Addend) &&
                              command_.operands.back().slot <= Slot::ZeroPoints),
            "only products write raw sums, and then have no output stage");
  }

  void checkWindow() {
    const Window &window = command_.window;
    double padded = static_cast<double>(layout(Slot::Input).size(3));
    for (int axis : {0, 1}) {
      require(window.kernel[axis] > 0 && window.stride[axis] > 0 && window.dilation[axis] > 0 &&
                  window.padBefore[axis] >= 0,
              "the window is empty");
      padded *= static_cast<double>(window.span(axis, layout(Slot::Output).size(axis + 1)));
    }
    require(padded <= 0x1p30, "the padded input has more than 2^30 elements");
    require(layout(Slot::Input).size(0) == 1 && layout(Slot::Output).size(0) == 1,
            "a window slides over one image");
  }

  void checkProduct() {
    const Layout &weights = layout(Slot::Other);
    int64_t outputs = layout(Slot::Output).size(3);
    require(weights.size(0) == outputs && weights.size(1) == command_.window.kernel[0] &&
                weights.size(2) == command_.window.kernel[1],
            "the weights must be outputs x kernel rows x kernel columns x inputs");
    require(layout(Slot::Input).size(3) % weights.size(3) == 0 && outputs % command_.groups() == 0,
            "the channels do not divide into groups");
    require(is(Opcode::Dense) || (weights.size(3) == 1 && command_.groups() == outputs),
            "a depthwise product has one input for each output");
  }

  void checkVectorShapes() {
    const Layout &input = layout(Slot::Input);
    const Layout &output = layout(Slot::Output);
    for (size_t axis = is(Opcode::Pool) ? 3 : 0; axis < Operand::kRank; ++axis)
      require(input.size(axis) == output.size(axis) ||
                  (is(Opcode::Reduce) && output.size(axis) == 1),
              "the input's shape does not match the output's");
    require(!has(Slot::Other) || layout(Slot::Other).shape() == output.shape(),
            "the second operand's shape does not match the output's");
    require(command_.combine == Combine::ArgMax
                ? is(Opcode::Reduce)
                : is(Opcode::Elementwise) || isFold(command_.combine),
            "pools and reductions take add, min or max, and only reductions take argmax");
  }

  const Command &command_;
  std::optional<std::string> fault_;
};

} // namespace

std::optional<std::string> findFault(const Command &command) { return Rules(command).check(); }

} // namespace dx
