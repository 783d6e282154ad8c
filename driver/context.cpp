#include "driver/context.h"

#include "codegen/passes.h"
#include "dialects/diagnostics.h"
#include "driver/kernel/op.h"
#include "frontend/passes.h"
#include "interpreter/gradients.h"
#include "quant/passes.h"

#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace dx {

DialectRegistry makeRegistry() {
  DialectRegistry registry;
  registry.insert<atom::AtomDialect, npu::NpuDialect, func::FuncDialect, quant::QuantDialect>();
  registerEvaluation(registry);
  registerDifferentiation(registry);
  registerQuantization(registry);
  registerLowering(registry);
  registerKernelOp(registry);
  return registry;
}

void registerPasses() {
  registerFrontendPasses();
  registerQuantPasses();
  registerCodegenPasses();
  registerCSEPass();
  registerCanonicalizerPass();
}

Context::Context() : MLIRContext(makeRegistry(), Threading::DISABLED) {
  printOpOnDiagnostic(false);
  getDiagEngine().registerHandler([this](Diagnostic &diagnostic) {
    std::string node = describeNode(diagnostic.getLocation());
    if (diagnostic.getSeverity() == DiagnosticSeverity::Warning)
      warnings_.push_back(diagnostic.str());
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error && error_.empty())
      error_ = (node.empty() ? "" : node + ": ") + diagnostic.str();
  });
}

void Context::check(LogicalResult result) {
  std::string error = std::exchange(error_, "");
  if (failed(result))
    throw Error(error);
}

} // namespace dx
