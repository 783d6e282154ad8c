#include "dialects/diagnostics.h"
#include "dialects/npu/types.h"
#include "driver/pipeline.h"
#include "frontend/passes.h"
#include "quant/calibration_table.h"
#include "tests/support/helpers.h"

#include "mlir/Parser/Parser.h"

#include <regex>

namespace dx {
namespace {

using namespace mlir;

struct Faulty : PassWrapper<Faulty, OperationPass<func::FuncOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(Faulty)
  explicit Faulty(std::function<void(func::FuncOp)> body) : body(std::move(body)) {}
  StringRef getArgument() const override { return "faulty"; }
  void runOnOperation() override {
    if (failed(reportingErrors(getOperation(), [&] { body(getOperation()); })))
      signalPassFailure();
  }
  std::function<void(func::FuncOp)> body;
};

std::string errorOf(const std::function<void(func::FuncOp)> &body) {
  Pipeline pipeline(OnnxModel::read("examples/fashion/fashion.onnx"),
                    {{{"image", {1, 1, 28, 28}}}});
  pipeline.keepReproducers();
  try {
    pipeline.run(std::make_unique<Faulty>(body));
  } catch (const Error &error) {
    return error.what();
  }
  return "";
}

void expectReproducer(const std::string &message) {
  std::smatch command;
  ASSERT_TRUE(std::regex_search(
      message, command,
      std::regex(
          R"(a fault in dx_com[^]*dx-opt '(.*)' --pass-pipeline='builtin.module\(func.func\(faulty\)\)')")))
      << message;
  EXPECT_EQ(std::filesystem::status(command.str(1)).permissions(),
            std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  // Parsing also verifies, so this is the module from before the pass.
  Context context;
  EXPECT_TRUE(parseSourceFile<ModuleOp>(command.str(1), &context));
  std::filesystem::remove(command.str(1));
}

TEST(Pipeline, ABrokenInvariantLeavesAReproducer) {
  expectReproducer(errorOf([](func::FuncOp) { throw std::logic_error("blocks overlap"); }));
}

TEST(Pipeline, AnInvalidResultLeavesAReproducer) {
  expectReproducer(errorOf([](func::FuncOp function) { function.front().back().erase(); }));
}

/// The error of a table whose measures of this name start with `value`.
std::string errorOfStatistics(const std::string &name, float value) {
  Pipeline pipeline(OnnxModel::read("examples/fashion/fashion.onnx"),
                    {{{"image", {1, 1, 28, 28}}}});
  pipeline.runFloatPasses();
  pipeline.chooseBits();
  Pipeline calibrated(pipeline);
  RandomSamples samples(npu::inputPorts(pipeline.function()));
  calibrated.run(createCalibrate({.method = "minmax", .moments = true, .correlations = true},
                                 samples, {}, {}));
  CalibrationTable table;
  table.record(calibrated.function());
  for (auto &tensor : *table.statistics.mutable_tensors())
    for (auto &measure : *tensor.mutable_measures())
      if (measure.name() == name)
        measure.set_values(0, value);
  try {
    table.apply(pipeline.function());
  } catch (const Error &error) {
    return error.what();
  }
  return "";
}

TEST(Pipeline, StatisticsThatWouldDerailRoundingAreRefused) {
  EXPECT_EQ(errorOfStatistics("mean", 1), "");
  EXPECT_THAT(errorOfStatistics("mean", NAN), testing::HasSubstr("are damaged"));
  EXPECT_THAT(errorOfStatistics("order", 1e9), testing::HasSubstr("are damaged"));
  EXPECT_THAT(errorOfStatistics("factors", 0), testing::HasSubstr("are damaged"));
}

TEST(Pipeline, AnErrorOfTheUsersLeavesNone) {
  EXPECT_EQ(errorOf([](func::FuncOp) { throw Error("it does not fit"); }), "it does not fit");
}

} // namespace
} // namespace dx
