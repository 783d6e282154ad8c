#include "driver/pipeline.h"

#include "dialects/npu/annotations.h"
#include "frontend/passes.h"
#include "support/error.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"

#include <format>

using namespace mlir;

namespace dx {

Pipeline::Pipeline(OnnxModel model, const ImportOptions &options, Path dumpFolder)
    : dumpFolder_(std::move(dumpFolder)), shared_(std::make_shared<Shared>()),
      module_(importOnnx(std::move(model), options, shared_->context)) {
  shared_->modules.push_back(*module_);
  shared_->context.check(verify(*module_));
  dump("import");
}

Pipeline::Pipeline(const Path &programPath, const proto::Program &program)
    : shared_(std::make_shared<Shared>()) {
  Path path = Path(programPath).replace_extension(".mlirbc");
  auto file = readFile(path, "integer module");
  if (contentHash(file->getBuffer()) != program.module_hash())
    throw Error(std::format("'{}' does not belong to the program", path.string()),
                "its hash differs, so it is from another compilation or is damaged",
                "compile again, and keep the .npu and .mlirbc files together");
  module_ = parseSourceString<ModuleOp>(file->getBuffer(), &shared_->context);
  shared_->context.check(success(module_.get()));
  shared_->modules.push_back(*module_);
}

Pipeline::Pipeline(const Pipeline &other, bool dumped)
    : dumpFolder_(dumped ? other.dumpFolder_ : ""), shared_(other.shared_),
      module_(other.module_.get().clone()), stages_(other.stages_) {
  shared_->modules.push_back(*module_);
}

Pipeline::~Pipeline() {
  std::erase(shared_->modules, *module_);
  if (!shared_->modules.empty())
    npu::releaseUnusedBlobs(shared_->modules);
}

void Pipeline::run(std::unique_ptr<Pass> pass) {
  std::string name = pass->getArgument().str();
  PassManager manager(&shared_->context);
  manager.addNestedPass<func::FuncOp>(std::move(pass));
  shared_->context.check(manager.run(*module_));

  dump(name);
}

void Pipeline::runFloatPasses(const std::optional<PixelScale> &pixels, bool foldsMovement) {
  if (foldsMovement)
    run(createFoldSpaceToDepth());
  run(createChannelsLast());
  if (foldsMovement)
    run(createTakeParts());
  run(createDecompose());
  if (pixels && function().getNumArguments() == 1)
    run(createFoldPixels({llvm::to_vector<6>(pixels->scale), llvm::to_vector<6>(pixels->bias),
                          pixels->axisFromEnd}));
  run(createFuse());
  if (foldsMovement)
    run(createOrderChannels());
}

void Pipeline::chooseBits(const ChooseBitsOptions &options) {
  run(createChooseBits(options));
  npu::nameTensors(function());
}

std::string Pipeline::bytecode() {
  npu::releaseUnusedBlobs(shared_->modules);
  npu::renumberBlobs(*module_);
  std::string bytes;
  llvm::raw_string_ostream stream(bytes);
  shared_->context.check(writeBytecodeToFile(*module_, stream, BytecodeWriterConfig("dx_com")));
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
