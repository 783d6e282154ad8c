// libFuzzer's entry, for the reader that DX_READER names. A reader may refuse its bytes with an
// Error. Anything else that goes wrong is a fault.
#include "dialects/faults.h"
#include "driver/config.h"
#include "driver/stages.h"
#include "frontend/onnx/cut.h"
#include "profiler/advice.h"
#include "profiler/counters.h"
#include "quant/calibration_table.h"
#include "quant/noise.h"
#include "runtime/ports.h"
#include "simulator/simulator.h"
#include "support/error.h"
#include "support/npy.h"
#include "targets/register_map.h"

#include "llvm/Support/Endian.h"

#include <regex>

namespace dx {
namespace {

/// Larger memories are allowed, but would take the fuzzer's time.
constexpr int64_t kMostBytes = 1 << 20;

Path fileOf(const char *name, std::string_view bytes) {
  static const TemporaryFolder folder;
  return folder.write(name, bytes);
}

void runProgram(const proto::Program &program) {
  if (program.dram_bytes() > kMostBytes || program.target().sram_bytes() > 2 * kMostBytes)
    return;
  Run run(program);
  advise(Profile(run));
  countersOf(run);
  Simulator simulator(program);
  std::vector<Tensor> inputs;
  for (const proto::Port &port : program.inputs()) {
    if (port.on_host())
      return;
    inputs.push_back(Tensor::filled(typeOf(port), portShape(port), 1));
  }
  simulator.run(inputs);
}

/// Without the hash of the constants, which would turn most changes away. The target may be left
/// out.
void readProgramBytes(std::string_view bytes) {
  static const Target tiny = loadTarget("tiny");
  proto::Program program;
  if (!program.ParseFromString(bytes))
    return;
  if (!program.has_target())
    *program.mutable_target() = tiny;
  runProgram(program);
}

/// With all of SRAM written first, so that commands come as far as the kernels.
void readStream(std::string_view bytes) {
  static const proto::Program start = [] {
    proto::Program program;
    *program.mutable_target() = loadTarget("tiny");
    int64_t size = program.target().sram_bytes();
    Layout all = Layout::rowMajor({1, 1, 1, size});
    Command load{
        .engine = Engine::Load,
        .opcode = Opcode::Copy,
        .operands = {{Slot::Input, DType::U8, 0, 0, all}, {Slot::Output, DType::U8, 1, 0, all}}};
    Encoder encoder(program);
    for (int engine = 1; engine < kEngines; ++engine)
      load.signals.push_back({0, kSemaphores - engine});
    encoder.append({load});
    for (int engine = 1; engine < kEngines; ++engine)
      encoder.append({{.engine = static_cast<Engine>(engine), .waits = {kSemaphores - engine}}});
    program.set_constants(std::string(size, 1));
    program.set_dram_bytes(2 * size);
    return program;
  }();
  proto::Program program = start;
  for (; bytes.size() >= 4; bytes.remove_prefix(4))
    program.mutable_streams(0)->add_words(llvm::support::endian::read32le(bytes.data()));
  runProgram(program);
}

void readTarget(std::string_view bytes) {
  proto::Program program;
  *program.mutable_target() = loadTarget(fileOf("target.textproto", bytes));
  registerReference(program.target());
  Encoder(program).append({{.engine = Engine::Vector}});
  decode(program);
}

void readArrays(std::string_view bytes) {
  if (!bytes.starts_with("PK"))
    readNpy(fileOf("a.npy", bytes)).read();
  else
    for (const auto &[name, array] : readNpz(fileOf("a.npz", bytes)))
      array.read();
}

void readConfig(std::string_view bytes) {
  Config config = Config::read(fileOf("config.json", bytes));
  if (config.samples.preprocessing.empty())
    return;
  Preprocessing steps(config.samples.preprocessing);
  steps.pixelScale();
  steps.ignored();
  // Larger images are allowed, but would take the fuzzer's time.
  if (!std::regex_search(config.samples.preprocessing, std::regex(R"(\d{4}|\de)"))) {
    steps.place({9, 7});
    steps.run(Tensor::filled(DType::U8, {7, 9, 3}, 100));
  }
}

Pipeline &ready(Pipeline &pipeline) {
  pipeline.runFloatPasses();
  pipeline.chooseBits();
  pipeline.run(createBoundRanges());
  return pipeline;
}

/// Its text, and after a zero byte its statistics. They are for the seeds' first model.
void readTable(std::string_view bytes) {
  static Pipeline model(OnnxModel::read(std::getenv("DX_TABLE_MODEL")), {});
  static const Pipeline &real = ready(model);
  auto [text, statistics] = llvm::StringRef(bytes).split('\0');
  CalibrationTable table = CalibrationTable::read(fileOf("model.table", text), false);
  if (!table.statistics.ParseFromString(std::string_view(statistics)))
    return;
  Pipeline copy(real);
  table.apply(copy.function());
  ScalingCache cache;
  quantize(copy, {}, cache);
}

void readModel(std::string_view bytes) {
  OnnxModel model = OnnxModel::read(fileOf("model.onnx", bytes));
  for (const NamedShape &input : fixedInputs(model, {}))
    if (llvm::any_of(input.shape, [](int64_t size) { return size > 64; }))
      return;
  Pipeline pipeline(std::move(model), {});
  ready(pipeline);
}

} // namespace

} // namespace dx

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  static const std::map<std::string, void (*)(std::string_view)> readers = {
      {"program", dx::readProgramBytes}, {"stream", dx::readStream}, {"target", dx::readTarget},
      {"arrays", dx::readArrays},        {"config", dx::readConfig}, {"table", dx::readTable},
      {"model", dx::readModel}};
  static const char *name = std::getenv("DX_READER");
  try {
    readers.at(name ? name : "")({data, size});
  } catch (const dx::Error &error) {
    // Errors quote their input, and libFuzzer soon learns the words that are looked for.
    if (dx::isInternalFault(error.what()) && !dx::isInternalFault(std::string(data, size)))
      throw;
  }
  return 0;
}
