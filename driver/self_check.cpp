#include "driver/self_check.h"

#include "dialects/npu/annotations.h"
#include "interpreter/interpreter.h"
#include "quant/calibration_table.h"
#include "quant/sensitivity.h"
#include "support/parallel.h"

#include "llvm/ADT/StringExtras.h"

#include <format>

using namespace mlir;

namespace dx {

static std::vector<std::vector<Tensor>> outputsOn(func::FuncOp function, const Samples &samples) {
  Interpreter interpreter(function);
  std::vector<Interpreter::Workspace> workspaces(threadCount());
  std::vector<std::vector<Tensor>> outputs(samples.size());
  parallelFor(samples.size(), [&](int64_t sample, int worker) {
    outputs[sample] = interpreter.run(samples.load(sample), workspaces[worker]);
  });
  return outputs;
}

void SelfCheck::expect(int64_t sample, ArrayRef<Tensor> outputs) {
  if (std::ssize(expected_) < size() && sample == samples_.among(std::ssize(expected_)))
    expected_.emplace_back(outputs);
}

void SelfCheck::expectAs(func::FuncOp real) { expected_ = outputsOn(real, samples_); }

std::vector<OutputAgreement> SelfCheck::of(func::FuncOp integer) const {
  std::vector<std::vector<Tensor>> actual = outputsOn(integer, samples_);
  std::vector<OutputAgreement> outputs;
  for (auto [index, port, output] :
       llvm::enumerate(npu::outputPorts(integer), OutputAgreement::of(integer))) {
    if (typeOf(port) != DType::F32 || hasOpenShape(port))
      continue;
    for (auto [wanted, got] : llvm::zip(expected_, actual))
      output.add(wanted[index], got[index]);
    outputs.push_back(output);
  }
  return outputs;
}

double worstDb(ArrayRef<OutputAgreement> outputs) {
  const Agreement *worst = worstOf(outputs);
  return worst ? worst->sqnrDb() : INFINITY;
}

std::string blameIn(func::FuncOp real) {
  std::vector<std::string> culprits;
  for (auto [value, share] : noiseSourcesOf(real))
    if (culprits.empty() || (culprits.size() < 4 && share > 0.02))
      culprits.push_back(
          std::format("{}'{}' ({:.0f}%)", npu::isAccumulator(value) ? "the weights of " : "",
                      npu::isAccumulator(value) ? weightsName(value) : npu::tensorName(value).str(),
                      100 * share));
  return llvm::join(culprits, ", ");
}

} // namespace dx
