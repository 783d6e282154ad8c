#include "frontend/qdq/counterparts.h"

#include "dialects/npu/annotations.h"
#include "dialects/npu/shuffles.h"

using namespace mlir;
using namespace dx::npu;

namespace dx::qdq {

/// Whether the value's type says what its integers stand for.
static bool hasMeaning(Value value) {
  std::optional<Shuffle> shuffle = Shuffle::around(value.getDefiningOp());
  return isQuantized(value) &&
         (!shuffle || shuffle->result == value || Encoding::of(shuffle->input).isUniform());
}

Counterparts::Counterparts(func::FuncOp integer) : integer_(integer) {
  for (Value value : valuesOf(integer))
    if (!tensorName(value).empty())
      byName_[tensorName(value)] = value;
}

Value Counterparts::valueFor(Value value) const { return byName_.lookup(tensorName(value)); }

std::optional<Encoding> Counterparts::encodingOf(Value value) const {
  Value stored = valueFor(value);
  return stored && hasMeaning(stored) ? std::optional(Encoding::of(stored)) : std::nullopt;
}

Value Counterparts::operandFor(OpOperand &operand) const {
  Operation *user = operand.getOwner();
  Operation *op = nullptr;
  if (isa<func::ReturnOp>(user))
    op = func::FuncOp(integer_).front().getTerminator();
  else if (Value result = valueFor(user->getResult(0)))
    op = result.getDefiningOp();
  if (!op)
    return nullptr;
  unsigned index = operand.getOperandNumber();
  auto stage = dyn_cast<RescaleOp>(op);
  Value read = stage && index > 0 ? stage.getAddend() : op->getOperand(index);
  return read && hasMeaning(read) ? read : nullptr;
}

} // namespace dx::qdq
