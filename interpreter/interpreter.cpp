#include "interpreter/interpreter.h"

#include "dialects/diagnostics.h"

using namespace mlir;

namespace dx {

Tensor Interpreter::Workspace::take(DType type, DimsRef shape) {
  auto bytes = static_cast<size_t>(product(shape) * bytesOf(type));
  auto found = spare_.lower_bound(bytes);
  if (found == spare_.end() || found->first != bytes || found->second.type() != type)
    return {type, shape};
  return spare_.extract(found).mapped().reshape(shape);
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

Interpreter::Interpreter(func::FuncOp function)
    : body_(&function.front()), inputs_(npu::inputPorts(function)),
      outputs_(npu::outputPorts(function)) {
  for (Value argument : function.getArguments())
    indexOf(argument);
  for (Operation &op : body_->without_terminator()) {
    if (isa<npu::ConstantOp>(op))
      continue;
    Step &step = steps_.emplace_back(op.getResult(0));
    step.evaluate =
        atNode(&op, [&] { return requireInterface<npu::Evaluable>(&op, "evaluation").prepare(); });
    for (Value operand : op.getOperands())
      step.operands.push_back(indexOf(operand));
    indexOf(step.result);
  }

  DenseSet<size_t> needed;
  for (Value output : body_->getTerminator()->getOperands())
    needed.insert(indexOf(output));
  for (Step &step : llvm::reverse(steps_))
    for (size_t operand : step.operands)
      if (!constants_[operand] && needed.insert(operand).second)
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
  for (auto [argument, port, input] : llvm::zip_equal(body_->getArguments(), inputs_, inputs))
    compute(argument, [&](const Tensor &stored) { store(port, input, stored); });

  SmallVector<Tensor, 6> operands;
  for (const Step &step : steps_) {
    operands.clear();
    for (size_t operand : step.operands)
      operands.push_back(values[operand]);
    compute(step.result, [&](const Tensor &result) { step.evaluate(operands, result); });
    for (size_t operand : step.lastUses)
      workspace.give(std::exchange(values[operand], {}));
  }

  std::vector<Tensor> outputs;
  for (auto [value, port] : llvm::zip(body_->getTerminator()->getOperands(), outputs_))
    outputs.push_back(load(port, values[indices_.at(value)]));
  return outputs;
}

} // namespace dx
