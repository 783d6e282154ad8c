#include "driver/compile.h"

#include "codegen/passes.h"
#include "dialects/npu/types.h"
#include "driver/context.h"
#include "driver/source.h"
#include "frontend/passes.h"
#include "kernels/portable_products.h"
#include "quant/passes.h"
#include "support/error.h"
#include "targets/program.h"

#include "mlir/Bytecode/BytecodeWriter.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassManager.h"

using namespace mlir;

namespace dx {
namespace {

/// A module on its way through the stages.
class Pipeline {
public:
  Pipeline(OnnxModel model, const InputShapes &shapes, const CompileOptions &options)
      : options_(options), module_(importOnnx(std::move(model), shapes, context_)) {
    context_.check(verify(*module_));
    dump("import");
  }

  func::FuncOp function() { return *module_->getOps<func::FuncOp>().begin(); }

  void run(std::unique_ptr<Pass> pass) {
    std::string name = pass->getArgument().str();
    PassManager manager(&context_);
    manager.addNestedPass<func::FuncOp>(std::move(pass));
    context_.check(manager.run(*module_));
    dump(name);
  }

  std::string bytecode() {
    std::string bytes;
    llvm::raw_string_ostream stream(bytes);
    context_.check(writeBytecodeToFile(*module_, stream, BytecodeWriterConfig("dx_com")));
    return bytes;
  }

private:
  /// Written at once, so that it is there when a later stage fails.
  void dump(const std::string &stage) {
    if (options_.dumpFolder.empty())
      return;
    std::string text;
    llvm::raw_string_ostream stream(text);
    module_->print(stream, OpPrintingFlags().enableDebugInfo());
    writeFile(options_.dumpFolder / std::format("{}-{}.mlir", stages_++, stage), text);
  }

  const CompileOptions &options_;
  Context context_;
  OwningOpRef<ModuleOp> module_;
  int stages_ = 0;
};

/// All the multiply-accumulates of an integer function, and those with a 16-bit operand.
std::pair<int64_t, int64_t> countMacs(func::FuncOp function) {
  std::pair<int64_t, int64_t> macs;
  for (auto op : function.getOps<npu::Accumulating>()) {
    macs.first += op.getMacs();
    macs.second += npu::dtypeOf(op->getResult(0)) == DType::I64 ? op.getMacs() : 0;
  }
  return macs;
}

/// Fills `result`, but for its paths, and gives the bytes of the program and of the module.
std::pair<std::string, std::string> build(Source &source, const Target &target,
                                          const CompileOptions &options, CompileResult &result) {
  Pipeline pipeline(source.takeModel(), source.shapes(), options);
  pipeline.run(createChannelsLast());
  pipeline.run(createDecompose());
  pipeline.run(createFuse());

  std::unique_ptr<Samples> samples = source.openSamples(npu::inputPorts(pipeline.function()));
  result.samples = samples->size();
  result.method = options.config.method.value_or(options.optLevel == 0 ? "minmax" : "mse");
  pipeline.run(createCalibrate({.method = result.method}, *samples, options.progress));
  pipeline.run(createQuantize());
  std::string module = pipeline.bytecode();
  auto [macs, wideMacs] = countMacs(pipeline.function());

  pipeline.run(createNpuToAtom({options.target}));
  pipeline.run(createAllocate({options.target}));
  pipeline.run(createSynchronize());
  proto::Program program = encodeProgram(pipeline.function(), target);
  program.set_preprocessing(source.preprocessing());
  program.set_macs(macs);
  program.set_int16_macs(wideMacs);
  program.set_module_hash(contentHash(module));
  program.set_model_hash(contentHash(readFile(options.model, "model")->getBuffer()));
  program.set_random_calibration(options.randomCalibration);
  result.performance = Performance::of(program, timeProgram(program, decode(program)));
  return {serializeProgram(program), std::move(module)};
}

} // namespace

CompileResult compile(const CompileOptions &options) {
  if (options.config.ppu)
    throw Error("'ppu' is not supported", "", "remove it to get the model's own outputs");
  std::optional<std::pair<kernels::real::PortableProducts, PortableImages>> portable;
  if (options.portable)
    portable.emplace();
  Target target = loadTarget(options.target);
  Source source(options);
  std::string stem = options.model.stem();
  CompileResult result{options.outputFolder / (stem + ".npu"),
                       options.outputFolder / (stem + ".mlirbc")};
  auto [program, module] =
      concerning(options.model.string(), [&] { return build(source, target, options, result); });
  FileWriter files;
  files.add(result.module, module);
  files.add(result.program, program);
  source.addPresetConfig(files);
  files.commit();
  return result;
}

} // namespace dx
