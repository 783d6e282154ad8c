#include "interpreter/gradients.h"

#include "dialects/npu/annotations.h"
#include "dialects/npu/builder.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace dx {

/// Such an op finds by its result which operand it took.
static bool picksAnExtreme(Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<npu::BinaryOp, npu::PoolOp, npu::ReduceOp>([](auto own) {
        return own.getCombine() == Combine::Min || own.getCombine() == Combine::Max;
      })
      .Default(false);
}

/// Sums that only pass through a linear stage have no part in any gradient.
static bool isNeededLater(Value value) {
  auto stage = npu::isAccumulator(value) && value.hasOneUse()
                   ? dyn_cast<npu::PointwiseOp>(*value.user_begin())
                   : nullptr;
  return !stage || picksAnExtreme(value.getDefiningOp()) ||
         !npu::Stage::of(stage).function.isIdentity();
}

Gradients::Gradients(func::FuncOp function) : interpreter_(function) {
  for (Value value : npu::valuesOf(function)) {
    auto op = value.getDefiningOp<npu::Differentiable>();
    if (!value.getDefiningOp<npu::ConstantOp>())
      steps_.emplace_back(value, op ? op.differentiate() : nullptr);
    if (!isNeededLater(value))
      blanks_[value] = Tensor::filled(DType::F32, {}, 0).broadcast(npu::shapeOf(value));
  }
}

DenseMap<Value, Tensor> Gradients::forwards(ArrayRef<Tensor> inputs) const {
  DenseMap<Value, Tensor> values = blanks_;
  Interpreter::Workspace workspace;
  interpreter_.run(inputs, workspace, [&](Value value, const Tensor &tensor) {
    auto op = value.getDefiningOp<npu::ViewOp>();
    Tensor source = op ? values.lookup(op->getOperand(0)) : Tensor();
    if (auto view = source ? op.view(source.layout()) : std::nullopt)
      values[value] = source.view(view->first, view->second);
    else if (!values.contains(value))
      values[value] = tensor.clone();
  });
  return values;
}

void Gradients::run(ArrayRef<Tensor> inputs, Visitor visit) const {
  DenseMap<Value, Tensor> values = forwards(inputs);

  DenseMap<Value, Tensor> gradients;
  auto valueOf = [&](Value value) {
    Tensor tensor = values.contains(value) ? values.at(value) : npu::constantOf(value);
    return blanks_.contains(value) ? tensor : tensor.dense();
  };
  auto gradientOf = [&](Value value) {
    Tensor &gradient = gradients[value];
    if (!gradient && values.contains(value))
      gradient = Tensor::filled(DType::F32, npu::shapeOf(value), 0);
    return gradient;
  };
  for (const auto &[value, backward] : llvm::reverse(steps_)) {
    Tensor gradient = gradientOf(value);
    Tensor own = valueOf(value);
    visit(value, own, gradient);
    if (Operation *op = value.getDefiningOp(); backward)
      backward(llvm::map_to_vector(op->getOperands(), valueOf), own, gradient,
               llvm::map_to_vector(op->getOperands(), gradientOf));
    values.erase(value);
    gradients.erase(value);
  }
}

} // namespace dx
