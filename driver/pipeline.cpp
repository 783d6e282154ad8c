#include "driver/pipeline.h"

#include "dialects/faults.h"
#include "dialects/npu/annotations.h"
#include "frontend/passes.h"
#include "support/error.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/FileSystem.h"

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

void Pipeline::runChecked(std::unique_ptr<Pass> pass) {
  std::string name = pass->getArgument().str();
  PassManager manager(&shared_->context);
  manager.enableVerifier(false);
  manager.addNestedPass<func::FuncOp>(std::move(pass));
  shared_->context.check(manager.run(*module_));
  if (failed(verify(*module_)))
    concerning(std::string(kInternalFault), [&] { shared_->context.check(failure()); });
  dump(name);
  if (shared_->progress)
    shared_->progress(name, 1, 1);
}

/// Only this user can read the file, as it holds the model's weights.
static std::string saveReproducer(std::string_view module) {
  Path pattern = std::filesystem::temp_directory_path() / "dx_com-reproducer-%%%%%%.mlirbc";
  int file = 0;
  llvm::SmallString<64> path;
  if (std::error_code error =
          llvm::sys::fs::createUniqueFile(pattern.c_str(), file, path, llvm::sys::fs::OF_None,
                                          llvm::sys::fs::owner_read | llvm::sys::fs::owner_write))
    throw Error("cannot write a reproducer", error.message());
  llvm::raw_fd_ostream stream(file, /*shouldClose=*/true);
  stream << module;
  return path.c_str();
}

void Pipeline::run(std::unique_ptr<Pass> pass) {
  if (!shared_->keepsReproducers)
    return runChecked(std::move(pass));
  std::string input;
  llvm::raw_string_ostream bytes(input);
  shared_->context.check(writeBytecodeToFile(*module_, bytes));
  std::string passText;
  llvm::raw_string_ostream text(passText);
  pass->printAsTextualPipeline(text);
  try {
    runChecked(std::move(pass));
  } catch (const Error &error) {
    if (!isInternalFault(error.what()))
      throw;
    throw Error(
        error.what(), "",
        std::format("please report it. This repeats it, from a file that holds the model's "
                    "weights:\n    dx-opt '{}' --pass-pipeline='builtin.module(func.func({}))'",
                    saveReproducer(input), passText));
  }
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
