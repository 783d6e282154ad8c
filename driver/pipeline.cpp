#include "driver/pipeline.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

#include <format>

using namespace mlir;

namespace dx {

Pipeline::Pipeline(OnnxModel model, const ImportOptions &options, Path dumpFolder)
    : dumpFolder_(std::move(dumpFolder)), module_(importOnnx(std::move(model), options, context_)) {
  context_.check(verify(*module_));
  dump("import");
}

void Pipeline::run(std::unique_ptr<Pass> pass) {
  std::string name = pass->getArgument().str();
  PassManager manager(&context_);
  manager.addNestedPass<func::FuncOp>(std::move(pass));
  context_.check(manager.run(*module_));
  dump(name);
}

std::string Pipeline::bytecode() {
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  context_.check(writeBytecodeToFile(*module_, stream, BytecodeWriterConfig("dx_com")));
  return bytes;
}

/// Written at once, so that it is there when a later stage fails.
void Pipeline::dump(const std::string &stage) {
  if (dumpFolder_.empty())
    return;
  std::string text;
  llvm::raw_string_ostream stream(text);
  module_->print(stream, OpPrintingFlags().enableDebugInfo());
  writeFile(dumpFolder_ / std::format("{}-{}.mlir", stages_++, stage), text);
}

} // namespace dx
