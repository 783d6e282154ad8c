#include "driver/compile.h"

#include "codegen/passes.h"
#include "dialects/npu/annotations.h"
#include "driver/pipeline.h"
#include "driver/source.h"
#include "frontend/passes.h"
#include "frontend/ppu.h"
#include "kernels/portable_products.h"
#include "quant/passes.h"
#include "support/error.h"
#include "targets/program.h"

using namespace mlir;

namespace dx {
namespace {

/// All the multiply-accumulates of an integer function, and those with a 16-bit operand.
std::pair<int64_t, int64_t> countMacs(func::FuncOp function) {
  std::pair<int64_t, int64_t> macs;
  for (auto op : function.getOps<npu::Accumulating>()) {
    macs.first += op.getMacs();
    macs.second += npu::dtypeOf(op->getResult(0)) == DType::I64 ? op.getMacs() : 0;
  }
  return macs;
}

/// From the imported module to the integer one.
void quantize(Pipeline &pipeline, const Source &source, const CompileOptions &options,
              CompileResult &result) {
  pipeline.runFloatPasses(source.pixelScale());
  pipeline.run(createBoundRanges({.loose = !source.hasSamples()}));
  if (needsSamples(pipeline.function())) {
    if (pipeline.function()->hasAttr(npu::kQuantized))
      options.note(
          "the model's own scales leave some of its tensors unbounded, so those are calibrated");
    std::unique_ptr<Samples> samples = source.openSamples(npu::inputPorts(pipeline.function()));
    result.samples = samples->size();
    result.method = options.config.method.value_or(options.optLevel == 0 ? "minmax" : "mse");
    pipeline.run(createCalibrate({.method = result.method}, *samples, options.progress));
  }
  pipeline.run(createSplitTables());
  pipeline.run(createQuantize());
}

/// Fills `result`, but for its paths, and gives the bytes of the program and of the module.
std::pair<std::string, std::string> build(Source &source, const Target &target,
                                          const CompileOptions &options, CompileResult &result) {
  OnnxModel model = source.takeModel();
  std::string modelHash = model.hash;
  Pipeline pipeline(std::move(model), {source.shapes(), options.aggressivePartitioning},
                    options.dumpFolder);
  if (source.ppu())
    filterCandidates(pipeline.function(), *source.ppu());
  quantize(pipeline, source, options, result);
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
  program.set_model_hash(modelHash);
  program.set_random_calibration(options.randomCalibration && result.samples > 0);
  program.set_ppu(source.ppu() != nullptr);
  if (options.portable && !program.host().empty())
    options.note("the host's nodes run in ONNX Runtime, whose results may depend on the CPU");
  result.performance = Performance::of(program, timeProgram(program, decode(program)));
  return {serializeProgram(program), std::move(module)};
}

} // namespace

CompileResult compile(const CompileOptions &options) {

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
