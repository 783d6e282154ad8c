#include "driver/ir.h"

#include "dialects/diagnostics.h"
#include "dialects/npu/types.h"

#include "mlir/IR/AsmState.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

namespace dx {

static OpPrintingFlags withoutWeights() {
  return OpPrintingFlags().elideLargeElementsAttrs().elideLargeResourceString(0);
}

static std::string printed(function_ref<void(raw_ostream &)> print) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  print(stream);
  return text;
}

IrModule::IrModule(const Path &model, const ImportOptions &options) {
  OnnxModel contents = OnnxModel::read(model);
  concerning(model.string(), [&] { module_ = importOnnx(std::move(contents), options, context_); });
}

IrModule::IrModule(std::string_view source)
    : module_(parseSourceString<ModuleOp>(std::string(source), &context_)) {
  context_.check(success(module_.get()));
}

void IrModule::run(StringRef pipeline) {
  static std::once_flag registered;
  std::call_once(registered, registerPasses);
  // With dx-opt's outer anchor, the passes would look for modules inside this one.
  if (pipeline = pipeline.trim(); pipeline.consume_front("builtin.module("))
    pipeline.consume_back(")");
  PassManager manager(&context_, ModuleOp::getOperationName());
  OpPassManager &level = pipeline.contains("func.func(") ? manager : manager.nest<func::FuncOp>();
  std::string problem =
      printed([&](raw_ostream &errors) { (void)parsePassPipeline(pipeline, level, errors); });
  if (!problem.empty())
    throw Error("cannot read the pass pipeline", StringRef(problem).trim().str(),
                "'dx-opt --help' lists the passes");
  OwningOpRef<ModuleOp> copy = module_->clone();
  context_.check(manager.run(*copy));
  module_ = std::move(copy);
  npu::releaseUnusedBlobs({*module_});
}

std::string IrModule::text(bool whole) const {
  return printed([&](raw_ostream &stream) {
    module_.get().print(stream, whole ? OpPrintingFlags().enableDebugInfo() : withoutWeights());
  });
}

static IrModule::Op describe(Operation &op, AsmState &state) {
  auto valueOf = [&](Value value) {
    return IrModule::Value{printed([&](raw_ostream &out) { value.printAsOperand(out, state); }),
                           printed([&](raw_ostream &out) { out << value.getType(); })};
  };
  IrModule::Op result{.name = op.getName().getStringRef().str(),
                      .text = printed([&](raw_ostream &out) { op.print(out, state); }),
                      .nodes = nodeNames(op.getLoc())};
  llvm::append_range(result.operands, llvm::map_range(op.getOperands(), valueOf));
  llvm::append_range(result.results, llvm::map_range(op.getResults(), valueOf));
  for (NamedAttribute attribute : op.getAttrDictionary())
    result.attributes[attribute.getName().str()] =
        printed([&](raw_ostream &out) { attribute.getValue().print(out, state); });
  return result;
}

std::vector<IrModule::Op> IrModule::ops() const {
  std::vector<Op> all;
  for (auto function : module_.get().getOps<func::FuncOp>()) {
    AsmState state(function, withoutWeights());
    for (Operation &op : function.getOps())
      all.push_back(describe(op, state));
  }
  return all;
}

} // namespace dx
