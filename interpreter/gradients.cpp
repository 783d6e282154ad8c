#include "interpreter/gradients.h"

#include "dialects/npu/annotations.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace dx {

Gradients::Gradients(func::FuncOp function) : interpreter_(function) {
  for (Value value : npu::valuesOf(function)) {
    auto op = value.getDefiningOp<npu::Differentiable>();
    if (!value.getDefiningOp<npu::ConstantOp>())
      steps_.emplace_back(value, op ? op.differentiate() : nullptr);
  }
}

void Gradients::run(ArrayRef<Tensor> inputs, Visitor visit) const {
  DenseMap<Value, Tensor> values;
  Interpreter::Workspace workspace;
  interpreter_.run(inputs, workspace,
                   [&](Value value, const Tensor &tensor) { values[value] = tensor.clone(); });

  DenseMap<Value, Tensor> gradients;
  auto valueOf = [&](Value value) {
    return values.contains(value) ? values.at(value) : npu::constantOf(value);
  };
  auto gradientOf = [&](Value value) {
    Tensor &gradient = gradients[value];
    if (!gradient && values.contains(value))
      gradient = Tensor::filled(DType::F32, npu::shapeOf(value), 0);
    return gradient;
  };
  for (const auto &[value, backward] : llvm::reverse(steps_)) {
    Tensor gradient = gradientOf(value);
    visit(value, values.at(value), gradient);
    if (Operation *op = value.getDefiningOp(); backward)
      backward(llvm::map_to_vector(op->getOperands(), valueOf), values.at(value), gradient,
               llvm::map_to_vector(op->getOperands(), gradientOf));
    values.erase(value);
    gradients.erase(value);
  }
}

} // namespace dx
