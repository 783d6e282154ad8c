#include "driver/kernel/program.h"

#include "codegen/passes.h"
#include "driver/compile_cache.h"
#include "targets/program.h"

#include "mlir/Bytecode/BytecodeWriter.h"

using namespace mlir;

namespace dx {

proto::Program programOfKernel(func::FuncOp kernel, const Target &target) {
  addSemaphores(kernel);
  proto::Program program = encodeProgram(kernel, target);
  for (const proto::Layer &layer : program.layers())
    program.set_macs(program.macs() + layer.macs());
  return program;
}

std::string compileKernel(func::FuncOp kernel, const Target &target, const Cache &cache) {
  std::string key = kCompilerHash + target.SerializeAsString();
  llvm::raw_string_ostream stream(key);
  bool hasKey = cache && succeeded(writeBytecodeToFile(kernel, stream));
  if (std::optional<Cache::Entry> entry = hasKey ? cache.find(key) : std::nullopt)
    return std::string(entry->parts[0]);
  proto::Program program = programOfKernel(kernel, target);
  std::string bytes = serializeProgram(program);
  if (hasKey)
    cache.keep(key, {bytes});
  return bytes;
}

} // namespace dx
