#include "interpreter/interpreter.h"

#include "dialects/diagnostics.h"

using namespace mlir;

namespace dx {

Tensor Interpreter::Workspace::take(DType type, DimsRef shape) {
  auto bytes = static_cast<size_t>(product(shape) * bytesOf(type));
  auto [first, last] = spare_.equal_range(bytes);
  auto found =
      std::find_if(first, last, [&](const auto &spare) { return spare.second.type() == type; });
  return found == last ? Tensor(type, shape) : spare_.extract(found).mapped().reshape(shape);
}

void Interpreter::Workspace::give(Tensor tensor) {
  size_t bytes = tensor.bytes().size();
  // The tensor that was used last is the likeliest to be in the cache.
  spare_.emplace_hint(spare_.lower_bound(bytes), bytes, std::move(tensor));
}

size_t Interpreter::indexOf(Value value) {
  auto [entry, added] = indices_.try_emplace(value, constants_.size());
  if (added)
    constants_.push_back(npu::constantOf(value));
  return entry->second;
}

void Interpreter::addStep(Operation *op) {
  Step &step = steps_.emplace_back(op);
  if (auto host = dyn_cast<npu::HostOp>(op)) {
    proto::HostGraph ports = npu::hostGraphOf(host);
    step.host = std::make_shared<Host>(ports, HostGraph(ports));
  } else {
    step.evaluate = requireInterface<npu::Evaluable>(op, "evaluation").prepare();
  }
  for (Value operand : op->getOperands())
    step.operands.push_back(indexOf(operand));
  for (Value result : op->getResults())
    indexOf(result);
}

Interpreter::Interpreter(func::FuncOp function)
    : body_(&function.front()), inputs_(npu::inputPorts(function)),
      outputs_(npu::outputPorts(function)) {
  for (Value argument : function.getArguments())
    indexOf(argument);
  for (Operation &op : body_->without_terminator())
    if (!isa<npu::ConstantOp>(op))
      atNode(&op, [&] { addStep(&op); });

  DenseSet<size_t> needed;
  for (Value output : body_->getTerminator()->getOperands())
    needed.insert(indexOf(output));
  for (Step &step : llvm::reverse(steps_))
    for (auto [operand, type] : llvm::zip(step.operands, step.op->getOperandTypes()))
      if (!constants_[operand] && !npu::isOnHost(type) && needed.insert(operand).second)
        step.lastUses.push_back(operand);
}

std::vector<Tensor> Interpreter::run(ArrayRef<Tensor> inputs, Workspace &workspace,
                                     Observer observer) const {
  std::vector<Tensor> values = constants_;
  auto compute = [&](Value value, auto &&fill) {
    Tensor &tensor = values[indices_.at(value)];
    tensor = workspace.take(npu::dtypeOf(value), npu::shapeOf(value));
    fill(tensor);
    if (observer)
      observer(value, tensor);
  };
  auto fromHost = [&](ValueRange targets, const Ports &ports, ArrayRef<Tensor> tensors) {
    for (auto [value, port, tensor] : llvm::zip_equal(targets, ports, tensors))
      if (port.on_host())
        values[indices_.at(value)] = tensor;
      else
        compute(value, [&](const Tensor &stored) { store(port, tensor, stored); });
  };
  auto toHost = [&](ValueRange sources, const Ports &ports) {
    std::vector<Tensor> tensors;
    auto source = sources.begin();
    for (const proto::Port &port : ports) {
      auto input =
          llvm::find_if(inputs_, [&](const proto::Port &own) { return own.name() == port.name(); });
      bool isGiven = &ports != &outputs_ && port.on_host() && input != inputs_.end();
      tensors.push_back(
          load(port, isGiven ? inputs[input - inputs_.begin()] : values[indices_.at(*source++)]));
    }
    return tensors;
  };

  fromHost(body_->getArguments(), inputs_, inputs);
  SmallVector<Tensor, 6> operands;
  for (const Step &step : steps_) {
    operands.clear();
    for (size_t operand : step.operands)
      operands.push_back(values[operand]);
    if (const Host *host = step.host.get())
      fromHost(step.op->getResults(), host->ports.outputs(),
               host->graph.run(toHost(step.op->getOperands(), host->ports.inputs())));
    else
      compute(step.op->getResult(0),
              [&](const Tensor &result) { step.evaluate(operands, result); });
    for (size_t operand : step.lastUses)
      workspace.give(std::exchange(values[operand], {}));
  }
  return toHost(body_->getTerminator()->getOperands(), outputs_);
}

} // namespace dx
