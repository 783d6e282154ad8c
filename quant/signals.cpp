#include "quant/signals.h"

#include "dialects/npu/parts.h"
#include "quant/measures.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {

llvm::MapVector<Value, std::vector<Box>> judgedPartsOf(func::FuncOp function) {
  llvm::MapVector<Value, std::vector<Box>> parts;
  for (Operation &op : function.getOps()) {
    auto combine = op.getAttrOfType<CombineAttr>("combine");
    bool decides =
        combine && (isComparison(combine.getValue()) || combine.getValue() == Combine::ArgMax);
    for (Value operand : op.getOperands())
      if ((decides || isa<func::ReturnOp, HostOp, FilterOp, KernelOp>(op)) &&
          !isOnHost(operand.getType()) && !operand.getDefiningOp<ConstantOp>())
        parts[operand] = partsOf(operand);
  }
  return parts;
}

void Signals::observe(Value value, const Tensor &tensor, Sample &sample) const {
  const auto *found = parts_.find(value);
  if (found == parts_.end())
    return;
  std::vector<double> &energies = sample[value];
  energies.clear();
  for (const Box &box : found->second)
    energies.push_back(arrayOf(tensor.slice(box).dense()).cast<double>().square().sum());
}

void Signals::add(const Sample &sample) {
  ++samples_;
  for (const auto &[value, energies] : sample) {
    totals_[value].resize(energies.size());
    for (auto [total, energy] : llvm::zip(totals_[value], energies))
      total += energy;
  }
}

void Signals::setMeasures() const {
  for (Value value : llvm::make_first_range(parts_)) {
    std::vector<double> totals = totals_.lookup(value);
    auto energies = Eigen::ArrayXd::Map(totals.data(), std::ssize(totals));
    setChannelMeasure(value, measure::kSignal, (energies / static_cast<double>(samples_)).sqrt());
  }
}

} // namespace dx
