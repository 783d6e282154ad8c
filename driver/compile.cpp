#include "driver/compile.h"

#include "dialects/faults.h"
#include "dialects/npu/types.h"
#include "driver/profile.h"
#include "driver/quantization.h"
#include "frontend/qdq/export.h"
#include "kernels/portable_products.h"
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
  for (auto kernel : function.getOps<npu::KernelOp>())
    for (auto product : kernel.getCommands().getOps<atom::MatrixOp>()) {
      int64_t own = product->getAttrOfType<IntegerAttr>(atom::kMacs).getInt();
      Command command = product.getCommand();
      macs.first += own;
      macs.second +=
          bytesOf(command.at(Slot::Input).type) + bytesOf(command.at(Slot::Other).type) > 2 ? own
                                                                                            : 0;
    }
  return macs;
}

std::string qdqModelOf(Quantization &quantization, const Source &source) {
  Recipe::Profile asked = quantization.recipe().profile;
  QdqProfile profile = asked == Recipe::Profile::None   ? QdqProfile::Exact
                       : asked == Recipe::Profile::Int8 ? QdqProfile::Int8
                                                        : QdqProfile::Int8Symmetric;
  return exportQdq(quantization.settled().function(), quantization.integer().function(), profile,
                   source.declarations());
}

/// The program, with what it says of its model.
proto::Program programOf(Quantization &quantization, const Source &source,
                         const CompileOptions &options) {
  auto [macs, wideMacs] = countMacs(quantization.integer().function());
  proto::Program program = generate(quantization.integer(), quantization.backEnd());
  program.set_preprocessing(source.preprocessing());
  program.set_macs(macs);
  program.set_int16_macs(wideMacs);
  program.set_model_hash(source.modelHash());
  program.set_greedy_schedule(quantization.backEnd().greedy);
  program.set_aggressive_partitioning(options.aggressivePartitioning);
  program.set_ppu(source.ppu() != nullptr);
  return program;
}

/// Adds the files, and the program's figures to `result`.
void deliver(const CompileCache::Build &build, const proto::Program &program,
             const CompileOptions &options, CompileResult &result, FileWriter &files) {
  if (options.portable && !program.host().empty())
    options.note("the host's nodes run in ONNX Runtime, whose results may depend on the CPU");
  result.performance = Performance::of(program, timeProgram(program, decode(program)));
  if (options.exportHtml) {
    result.report = options.outputFolder / kReportName;
    files.add(result.report, reportPageOf(result.program, program));
  }
  if (options.exportQdq)
    files.add(result.qdq, build.qdq);
  files.add(result.module, build.module);
  files.add(result.program, build.program);
}

/// The same options, which also keep what the user is told.
CompileOptions recording(CompileOptions options, CompileCache::Build &build) {
  for (auto *tell : {&options.note, &options.warn})
    *tell = [&build, told = *tell, isWarning = tell == &options.warn](const std::string &text) {
      build.messages.emplace_back(text, isWarning);
      told(text);
    };
  return options;
}

void buildAfresh(Source &source, const CompileOptions &given, const CompileCache &cache,
                 CompileResult &result, FileWriter &files) {
  CompileCache::Build build;
  CompileOptions options = recording(given, build);
  std::string qdq;
  std::string module;
  proto::Program program;
  {
    // Its weights are freed before the program's are copied.
    Quantization quantization(source, options, cache, result, Quantization::Goal::Program);
    qdq = options.exportQdq ? qdqModelOf(quantization, source) : "";
    module = quantization.integer().bytecode();
    program = programOf(quantization, source, options);
  }
  program.set_module_hash(contentHash(module));
  program.set_random_calibration(result.randomCalibration);
  std::string bytes = serializeProgram(program);
  build = {build.messages, bytes, module, qdq};
  deliver(build, program, given, result, files);
  cache.keepBuild(build, result);
}

/// Fills `result`, but for its paths, and adds the files.
void build(Source &source, const CompileOptions &options, CompileResult &result,
           FileWriter &files) {
  CompileCache cache(source, options);
  std::optional<CompileCache::Build> found = cache.findBuild(result);
  proto::Program program;
  if (!found || !program.ParseFromString(found->program))
    return buildAfresh(source, options, cache, result, files);
  result.fromCache = "program";
  for (const auto &[text, isWarning] : found->messages)
    (isWarning ? options.warn : options.note)(text);
  deliver(*found, program, options, result, files);
}

using Body = function_ref<void(Source &, const CompileOptions &, FileWriter &)>;

/// Has `body` make files from the model, and writes them all.
void withSource(const CompileOptions &options, Body body) {
  std::optional<std::pair<kernels::real::PortableProducts, PortableImages>> portable;
  if (options.portable)
    portable.emplace();
  // A wrong target is told before the slow work.
  loadTarget(options.target);
  Source source(options);
  FileWriter files;
  concerning(options.model.string(), [&] { body(source, options, files); });
  source.addPresetConfig(files);
  files.commit();
}

/// Compiling is deterministic, so a fault comes again, and only then is a reproducer paid for.
void withReproducer(CompileOptions options, Body body) {
  try {
    withSource(options, body);
  } catch (const Error &error) {
    if (!isInternalFault(error.what()))
      throw;
    options.keepsReproducers = true;
    options.note = options.warn = [](const std::string &) {};
    withSource(options, body);
  }
}

} // namespace

CompileResult compile(const CompileOptions &options) {
  auto output = [&](const char *extension) {
    return options.outputFolder / options.model.stem() += extension;
  };
  CompileResult result{output(".npu"), output(".mlirbc"),
                       options.exportQdq ? output(".qdq.onnx") : ""};
  withReproducer(options, [&](Source &source, const CompileOptions &given, FileWriter &files) {
    build(source, given, result, files);
  });
  return result;
}

CompileResult calibrate(const CompileOptions &options, const Path &table) {
  CalibrationTable::checkPlace(table);
  CompileResult result;
  withReproducer(options, [&](Source &source, const CompileOptions &given, FileWriter &files) {
    CompileCache cache(source, given);
    Quantization quantization(source, given, cache, result, Quantization::Goal::Table);
    quantization.table().addTo(files, table);
  });
  return result;
}

} // namespace dx
