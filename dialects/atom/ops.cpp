#include "dialects/atom/ops.h"

#include "dialects/npu/types.h"

using namespace mlir;

#define GET_OP_CLASSES
#include "dialects/atom/ops.cpp.inc"

namespace dx::atom {

int64_t bytesOf(ConstantOp op) {
  return op.getValue().getNumElements() * dx::bytesOf(npu::dtypeOf(op.getValue().getType()));
}

Operand ViewOp::asOperand(Slot slot) {
  Operand operand{slot, getElement(), 0, static_cast<int64_t>(getOffset()), getLayout()};
  if (auto alloc = getBuffer().getDefiningOp<AllocOp>()) {
    operand.cores = alloc.getCore() ? 1U << *alloc.getCore() : 0;
    operand.address += static_cast<int64_t>(alloc.getAddress().value_or(0));
  } else if (auto constant = getBuffer().getDefiningOp<ConstantOp>()) {
    operand.address += static_cast<int64_t>(constant.getAddress().value_or(0));
  }
  return operand;
}

LogicalResult ViewOp::verify() {
  auto alloc = getBuffer().getDefiningOp<AllocOp>();
  auto constant = getBuffer().getDefiningOp<ConstantOp>();
  int64_t size = alloc ? static_cast<int64_t>(alloc.getBytes()) : constant ? bytesOf(constant) : 0;
  int64_t end =
      static_cast<int64_t>(getOffset()) + getLayout().cosize() * dx::bytesOf(getElement());
  if (end > size)
    return emitOpError() << "ends at byte " << end << " of a buffer of " << size << " (view_c1)";
  return success();
}

template <class Op>
static LogicalResult verifyPort(Op op) {
  if (!op.getView() && npu::isOnHost(op.getTensor()))
    return success();
  auto view = op.getView() ? op.getView().template getDefiningOp<ViewOp>() : nullptr;
  if (!view || view.asOperand(Slot::Input).cores != 0 || !isDense(view.getLayout()) ||
      DimsRef(view.getLayout().shape()) != cast<ShapedType>(op.getTensor()).getShape())
    return op.emitOpError() << "needs a dense view of DRAM in the tensor's shape (port_c1)";
  return success();
}

LogicalResult InputOp::verify() { return verifyPort(*this); }
LogicalResult OutputOp::verify() { return verifyPort(*this); }

template <class Op>
static Command commandOf(Op op, Engine engine, Opcode opcode) {
  Command command{.core = static_cast<int>(op.getCore()), .engine = engine, .opcode = opcode};
  llvm::append_range(command.waits, op.getWaits());
  for (auto pairs = op.getSignals(); pairs.size() >= 2; pairs = pairs.drop_front(2))
    command.signals.push_back({pairs[0], pairs[1]});
  return command;
}

static void addOperand(Command &command, Slot slot, Value view) {
  command.operands.push_back(view.getDefiningOp<ViewOp>().asOperand(slot));
}

template <class Op>
static Command computationOf(Op op, Engine engine) {
  auto pair = [](DimsRef values) { return Window::Pair{values[0], values[1]}; };
  Command command = commandOf(op, engine, op.getOpcode());
  for (int slot = 0; slot < kSlots; ++slot)
    for (Value view : op.getODSOperands(slot))
      addOperand(command, static_cast<Slot>(slot), view);
  command.combine = op.getCombine().value_or(Combine::Add);
  command.raw = op.getRaw();
  command.window = {pair(op.getKernel()), pair(op.getStep()), pair(op.getDilation()),
                    pair(op.getPad())};
  command.inputZero = op.getInputZero();
  command.otherZero = op.getOtherZero();
  command.stage = {op.getLeftShift(), op.getLow(), op.getHigh(), op.getAddAfter(),
                   op.getOutputZero()};
  return command;
}

Command NopOp::getCommand() { return commandOf(*this, getEngine(), Opcode::Nop); }
Command MatrixOp::getCommand() { return computationOf(*this, Engine::Matrix); }
Command VectorOp::getCommand() { return computationOf(*this, Engine::Vector); }

Command DmaOp::getCommand() {
  Command command = commandOf(*this, getEngine(), Opcode::Copy);
  addOperand(command, Slot::Input, getInput());
  addOperand(command, Slot::Output, getOutputs()[0]);
  for (Value view : getOutputs().drop_front())
    command.operands.back().cores |= view.getDefiningOp<ViewOp>().asOperand(Slot::Output).cores;
  return command;
}

Command GatherOp::getCommand() {
  Command command = commandOf(*this, Engine::Load, Opcode::Gather);
  addOperand(command, Slot::Input, getInput());
  addOperand(command, Slot::Other, getIndices());
  addOperand(command, Slot::Output, getOutput());
  return command;
}

template <class Op>
static LogicalResult verifyCommand(Op op) {
  if (!llvm::all_of(op->getOperands(), [](Value view) { return view.getDefiningOp<ViewOp>(); }))
    return op.emitOpError("needs operands from atom.view");
  if (op.getSignals().size() % 2 != 0)
    return op.emitOpError("needs a core and a semaphore for each signal");
  if (std::optional<std::string> fault = findFault(op.getCommand()))
    return op.emitOpError("is not a valid command: ") << *fault;
  return success();
}

LogicalResult GatherOp::verify() { return verifyCommand(*this); }
LogicalResult NopOp::verify() { return verifyCommand(*this); }
LogicalResult MatrixOp::verify() { return verifyCommand(*this); }
LogicalResult VectorOp::verify() { return verifyCommand(*this); }

LogicalResult DmaOp::verify() {
  if (!isDma(getEngine()) || getOutputs().empty())
    return emitOpError("runs on load or store, and needs an output");
  if (failed(verifyCommand(*this)))
    return failure();
  auto anywhere = [](Value view) {
    Operand operand = view.getDefiningOp<ViewOp>().asOperand(Slot::Output);
    operand.cores = operand.cores == 0 ? 0 : 1;
    return operand;
  };
  if (getOutputs().size() > 1 && !llvm::all_equal(llvm::map_to_vector(getOutputs(), anywhere)))
    return emitOpError("needs one view at one address in all its cores (dma_c1)");
  return success();
}

template <class Op>
static Op createComputation(OpBuilder &builder, Location location, const Command &command,
                            const Views &views) {
  bool combines = command.opcode == Opcode::Elementwise || command.opcode == Opcode::Pool ||
                  command.opcode == Opcode::Reduce;
  const Window &window = command.window;
  const StageSettings &stage = command.stage;
  return std::apply(
      [&](auto... view) {
        return builder.create<Op>(
            location, view..., command.opcode,
            combines ? builder.getAttr<npu::CombineAttr>(command.combine) : nullptr, command.raw,
            window.kernel, window.stride, window.dilation, window.padBefore, command.inputZero,
            command.otherZero, stage.leftShift, stage.low, stage.high, stage.addAfter,
            stage.zeroPoint, command.core);
      },
      views);
}

CommandOp createCommand(OpBuilder &builder, Location location, const Command &command,
                        const Views &views) {
  if (command.opcode == Opcode::Nop)
    return builder.create<NopOp>(location, command.engine, command.core);
  auto view = [&](Slot slot) { return views.at(static_cast<size_t>(slot)); };
  if (command.opcode == Opcode::Gather)
    return builder.create<GatherOp>(location, view(Slot::Input), view(Slot::Other),
                                    view(Slot::Output), command.core);
  if (isDma(command.engine))
    return builder.create<DmaOp>(location, command.engine, view(Slot::Input),
                                 ValueRange(view(Slot::Output)), command.core);
  if (command.engine == Engine::Matrix)
    return createComputation<MatrixOp>(builder, location, command, views);
  return createComputation<VectorOp>(builder, location, command, views);
}

} // namespace dx::atom
