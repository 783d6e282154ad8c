#include "driver/agreement.h"

#include "dialects/npu/parts.h"
#include "dialects/npu/types.h"
#include "runtime/ports.h"

#include <cmath>
#include <format>

namespace dx {

/// Keeps the figures of an exact or an all-zero output finite.
static constexpr double kTiny = 1e-30;

void Agreement::add(const Tensor &expected, const Tensor &got) {
  // Where a shape depends on the data, the two may differ in length. What one lacks counts as zero.
  for (auto [wanted, given] :
       llvm::zip_longest(expected.toVector<float>(), got.toVector<float>())) {
    double x = wanted.value_or(0);
    double y = given.value_or(0);
    if (std::isinf(x) && x == y)
      continue;
    reference += x * x;
    actual += y * y;
    both += x * y;
    noise += (x - y) * (x - y);
  }
}

double Agreement::sqnrDb() const {
  return 10 * std::log10((reference + kTiny) / (noise + kTiny * kTiny));
}

double Agreement::cosine() const {
  return (both + kTiny) / (std::sqrt(reference * actual) + kTiny);
}

/// As NumPy would index it, such as "output[:, 4:84]".
static std::string partName(const proto::Port &port, const Box &box) {
  std::string name = port.name() + "[";
  size_t axis = 0;
  for (; box.shape[axis] == portShape(port)[axis]; ++axis)
    name += ":, ";
  return name + std::format("{}:{}]", box.origin[axis], box.origin[axis] + box.shape[axis]);
}

std::vector<OutputAgreement> OutputAgreement::of(mlir::func::FuncOp function) {
  std::vector<OutputAgreement> outputs;
  for (auto [port, value] :
       llvm::zip(npu::outputPorts(function), function.front().getTerminator()->getOperands())) {
    OutputAgreement &output = outputs.emplace_back(Agreement{port.name()});
    std::vector<Box> boxes = npu::partsOf(value);
    if (boxes.size() == 1)
      continue;
    size_t rank = port.shape_size();
    Dims order = port.channels_last() ? inverseOrder(channelsLastOrder(rank)) : identityOrder(rank);
    for (const Box &box : boxes) {
      output.boxes.push_back({permuted(box.origin, order), permuted(box.shape, order)});
      output.parts.push_back({partName(port, output.boxes.back())});
    }
  }
  return outputs;
}

void OutputAgreement::add(const Tensor &expected, const Tensor &got) {
  whole.add(expected, got);
  for (auto [part, box] : llvm::zip(parts, boxes))
    part.add(expected.slice(box), got.slice(box));
}

const Agreement *worstOf(llvm::ArrayRef<OutputAgreement> outputs) {
  const Agreement *worst = nullptr;
  for (const OutputAgreement &output : outputs)
    for (const Agreement &agreement :
         llvm::concat<const Agreement>(llvm::ArrayRef(output.whole), output.parts))
      if (agreement.reference > 0 &&
          (!worst || agreement.sqnrDb() < worst->sqnrDb() || std::isnan(agreement.noise)))
        worst = &agreement;
  return worst;
}

} // namespace dx
