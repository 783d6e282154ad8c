#include "driver/kernel/builder.h"

#include "codegen/passes.h"
#include "dialects/diagnostics.h"
#include "dialects/npu/types.h"
#include "driver/kernel/stage.h"
#include "simulator/checks.h"
#include "support/files.h"

using namespace mlir;

namespace dx {

static Layout inFourAxes(const Layout &layout) {
  if (layout.rank() > Operand::kRank)
    throw Error("a command cannot express the view",
                std::format("{} has more than four axes", layout.str()),
                "reshape it, or loop over its first axes");
  return broadcasted(layout, withRank(layout.shape(), Operand::kRank));
}

/// Calls `visit(begin, end)` for each run of a view's bytes in its buffer.
template <class Visit>
static void forEachRun(const KernelView &view, Visit visit) {
  Runs runs = Operand{.type = view.type, .layout = view.layout}.byteRuns();
  int64_t first = view.offset * bytesOf(view.type);
  runs.forEach([&](int64_t offset) { visit(first + offset, first + offset + runs.length); });
}

KernelBuilder::KernelBuilder(MLIRContext &context, Target target)
    : target_(std::move(target)), builder_(&context), location_(builder_.getUnknownLoc()) {
  context.loadDialect<atom::AtomDialect>();
  function_ = func::FuncOp::create(location_, "kernel", builder_.getFunctionType({}, {}));
  builder_.setInsertionPointToEnd(function_->addEntryBlock());
}

void KernelBuilder::setLine(const std::string &file, int line) {
  location_ = sourceLocation(builder_.getContext(), file, line);
}

size_t KernelBuilder::addBuffer(int64_t bytes, std::optional<int> core) {
  // Its written bytes are counted in an int. An SRAM that is too small is the allocator's to tell.
  if (bytes < 1 || bytes > std::numeric_limits<int>::max() || core.value_or(0) < 0 ||
      core >= target_.cores())
    throw Error(std::format("there can be no buffer of {} bytes there", bytes));
  Value value =
      builder_.create<atom::AllocOp>(location_, builder_.getType<atom::BufferType>(), bytes,
                                     core ? builder_.getI32IntegerAttr(*core) : nullptr, nullptr);
  buffers_.push_back({value, core, llvm::BitVector(bytes)});
  return buffers_.size() - 1;
}

size_t KernelBuilder::addConstant(const Tensor &values) {
  Value value = builder_.create<atom::ConstantOp>(
      location_, builder_.getType<atom::BufferType>(),
      npu::attributeOf(builder_.getContext(), values.clone()), nullptr);
  buffers_.push_back({value, std::nullopt, llvm::BitVector(values.bytes().size(), true), true});
  return buffers_.size() - 1;
}

KernelView KernelBuilder::addPortBuffer(DType type, DimsRef shape) {
  return {addBuffer(product(shape) * bytesOf(type), std::nullopt), 0, type,
          Layout::rowMajor(shape)};
}

/// The host passes the stored integers as they are.
template <class Op>
void KernelBuilder::addPort(const KernelView &view, const std::string &name) {
  NamedAttrList port;
  port.set(npu::kName, builder_.getStringAttr(name));
  port.set(npu::kType, builder_.getStringAttr(nameOf(view.type)));
  builder_.create<Op>(
      location_, viewOf(view),
      npu::Encoding{view.type, {1}, {0}}.type(builder_.getContext(), view.layout.shape()),
      port.getDictionary(builder_.getContext()));
}

size_t KernelBuilder::addInput(DType type, DimsRef shape) {
  KernelView view = addPortBuffer(type, shape);
  addPort<atom::InputOp>(view, std::format("input{}", inputs_++));
  buffers_.back().written.set();
  buffers_.back().isReadOnly = true;
  return view.buffer;
}

size_t KernelBuilder::addOutput(DType type, DimsRef shape) {
  return outputs_.emplace_back(addPortBuffer(type, shape)).buffer;
}

Value KernelBuilder::viewOf(const KernelView &view) {
  const Buffer &buffer = buffers_.at(view.buffer);
  int64_t end = (view.offset + view.layout.cosize()) * bytesOf(view.type);
  if (view.offset < 0 ||
      llvm::any_of(
          view.layout.leaves(), [](auto axis) { return axis.stride < 0 || axis.size < 1; }))
    throw Error("a command cannot express the view",
                std::format("{} is empty, or goes backwards", view.layout.str()));
  if (end > buffer.written.size())
    throw Error("the view leaves its buffer",
                std::format("it ends at byte {} of {}", end, buffer.written.size()));
  return builder_.create<atom::ViewOp>(location_, builder_.getType<atom::ViewType>(), buffer.value,
                                       view.offset * bytesOf(view.type), view.type, view.layout);
}

Value KernelBuilder::read(const KernelView &view) {
  Value value = viewOf(view);
  const Buffer &buffer = buffers_[view.buffer];
  forEachRun(view, [&](int64_t begin, int64_t end) {
    if (int missing = buffer.written.find_first_unset_in(begin, end); missing >= 0)
      throw Error("it is read before it is written",
                  std::format("nothing has written element {} of the buffer from {}",
                              missing / bytesOf(view.type), sourceOf(buffer.value.getLoc())),
                  "copy or compute all of it first");
  });
  return value;
}

Value KernelBuilder::write(const KernelView &view) {
  Value value = viewOf(view);
  Buffer &buffer = buffers_[view.buffer];
  if (buffer.isReadOnly)
    throw Error("an input or a constant cannot be written");
  buffer.sums.reset();
  forEachRun(view, [&](int64_t begin, int64_t end) { buffer.written.set(begin, end); });
  return value;
}

void KernelBuilder::check(Operation *command) {
  if (std::optional<std::string> fault = findFault(cast<atom::CommandOp>(command).getCommand()))
    throw Error("the NPU has no such command", *fault);
}

/// Buffers have no addresses yet, so only views of one buffer can be compared.
static void checkOverlap(Command command, Slot slot, const KernelView &source,
                         const KernelView &output) {
  auto operandOf = [](Slot slot, const KernelView &view) {
    Operand operand{.slot = slot, .type = view.type, .layout = view.layout};
    operand.address = view.offset * bytesOf(view.type);
    return operand;
  };
  command.operands = {operandOf(Slot::Output, output)};
  if (source.buffer == output.buffer && clobbers(command, operandOf(slot, source)))
    throw Error(std::format("the result would overwrite its {} too early", nameOf(slot)), "",
                "give it a buffer of its own");
}

std::optional<RawSums> KernelBuilder::sumsOf(const KernelCommand &computation) const {
  return computation.partial ? buffers_.at(computation.partial->buffer).sums : std::nullopt;
}

void KernelBuilder::copy(const KernelView &from, ArrayRef<KernelView> to, std::optional<int> by) {
  auto coreOf = [&](const KernelView &view) { return buffers_.at(view.buffer).core; };
  if (by && (*by < 0 || *by >= target_.cores()))
    throw Error(std::format("there is no core {}", *by));
  if (to.empty() || from.layout.shape() != to[0].layout.shape() || from.type != to[0].type)
    throw Error("a copy needs a destination of its source's shape and type");
  for (auto [index, view] : llvm::enumerate(to))
    if (view.layout != to[0].layout || view.offset != to[0].offset || view.type != to[0].type ||
        (to.size() > 1 && !coreOf(view)) ||
        llvm::is_contained(llvm::map_range(to.take_front(index), coreOf), coreOf(view)))
      throw Error("a copy to several cores needs the same view in each, once");
  KernelView source = from;
  Layout destination = to[0].layout;
  coalesceTogether({&source.layout, &destination});
  if (destination.rank() > Operand::kRank)
    throw Error("the DMA cannot express the view",
                std::format("from {} to {} takes {} axes, and it has {}", from.layout.str(),
                            to[0].layout.str(), destination.rank(), Operand::kRank),
                "loop over the first axes");
  source.layout = inFourAxes(source.layout);
  Value input = read(source);
  SmallVector<Value> outputs;
  for (KernelView view : to) {
    view.layout = inFourAxes(destination);
    outputs.push_back(write(view));
    checkOverlap({.engine = Engine::Store, .opcode = Opcode::Copy}, Slot::Input, source, view);
  }
  check(builder_.create<atom::DmaOp>(
      location_, coreOf(from) ? Engine::Store : Engine::Load, input, outputs,
      by.value_or(coreOf(from).value_or(coreOf(to[0]).value_or(0)))));
}

KernelView KernelBuilder::listIn(int core, const Tensor &list) {
  auto [entry, isNew] = lists_.try_emplace({core, contentHash(list.dense().bytes())});
  if (isNew) {
    KernelView constant{addConstant(list), 0, list.type(), Layout::rowMajor(list.shape())};
    entry->second = constant;
    entry->second.buffer = addBuffer(list.size() * bytesOf(list.type()), core);
    copy(constant, entry->second);
  }
  return entry->second;
}

void KernelBuilder::compute(const KernelCommand &computation) {
  std::optional<int> core = buffers_.at(computation.output.buffer).core;
  if (!core)
    throw Error("the result of a computation lies in SRAM", "", "compute it there, and copy it");
  auto [command, lists, sums] = integerFormOf(computation, sumsOf(computation));
  command.core = *core;
  atom::Views views;
  auto place = [&](Slot slot) -> Value & { return views.at(static_cast<size_t>(slot)); };
  auto widened = [](KernelView view) {
    view.layout = inFourAxes(view.layout);
    return view;
  };
  for (auto [slot, view] : {std::pair(Slot::Input, std::optional(computation.input)),
                            {Slot::Other, computation.other},
                            {Slot::Partial, computation.partial},
                            {Slot::Addend, computation.addend}})
    if (view) {
      place(slot) = read(widened(*view));
      checkOverlap(command, slot, widened(*view), widened(computation.output));
    }
  for (const auto &[slot, list] : lists)
    place(slot) = viewOf(listIn(*core, list));
  Buffer &written = buffers_[computation.output.buffer];
  if (sums && written.sums &&
      computation.output.layout.size() * bytesOf(computation.output.type) < written.written.size())
    sums->bound = std::max(sums->bound, written.sums->bound);
  place(Slot::Output) = write(widened(computation.output));
  written.sums = sums;
  Operation *op = atom::createCommand(builder_, location_, command, views);
  check(op);
  if (command.engine == Engine::Matrix) {
    const Layout &weights = computation.other.value().layout;
    op->setDiscardableAttr(atom::kMacs,
                           builder_.getI64IntegerAttr(computation.output.layout.size() *
                                                      (weights.size() / weights.size(0))));
  }
}

OwningOpRef<func::FuncOp> KernelBuilder::finish() {
  if (outputs_.empty())
    throw Error("the kernel has no output");
  for (auto [index, output] : llvm::enumerate(outputs_)) {
    concerning("the kernel's output", [&] { read(output).getDefiningOp()->erase(); });
    addPort<atom::OutputOp>(output, std::format("output{}", index));
  }
  builder_.create<func::ReturnOp>(location_);
  allocateBuffers(*function_, target_);
  return std::move(function_);
}

} // namespace dx
