#include "dialects/diagnostics.h"
#include "driver/pipeline.h"
#include "frontend/passes.h"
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

TEST(Pipeline, AnErrorOfTheUsersLeavesNone) {
  EXPECT_EQ(errorOf([](func::FuncOp) { throw Error("it does not fit"); }), "it does not fit");
}

} // namespace
} // namespace dx
