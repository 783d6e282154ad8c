#include "quant/spectra.h"

#include "dialects/diagnostics.h"
#include "dialects/npu/builder.h"
#include "quant/encodings.h"
#include "quant/measures.h"
#include "quant/passes.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
#define GEN_PASS_DEF_SPLITSPECTRA
#include "quant/passes.h.inc"

namespace {

bool feedsLogarithm(Value value) {
  return llvm::any_of(value.getUsers(), [](Operation *user) {
    auto stage = dyn_cast<PointwiseOp>(user);
    return stage ? stage.getFunction().calls("log")
                 : isa<ViewOp>(user) && feedsLogarithm(user->getResult(0));
  });
}

PointwiseOp stageOf(ConvOp conv) {
  return conv->hasOneUse() ? dyn_cast<PointwiseOp>(*conv->user_begin()) : nullptr;
}

bool isSquare(const Formula &function) {
  return llvm::all_of(std::array{-100.0F, -0.25F, 0.0F, 0.5F, 3.0F},
                      [&](float x) { return std::abs(function(x) - x * x) <= 1e-5F * x * x; });
}

void widenPowers(Value value) {
  auto op = originOf(value).getDefiningOp<PointwiseOp>();
  if (!op || fixedEncodingOf(op))
    return;
  setBits(op, 32);
  Stage stage = Stage::of(op);
  if (stage.addend)
    widenPowers(stage.addend);
  if (!isSquare(stage.function) || (stage.addend && !stage.addAfter))
    return widenPowers(op.getInput());
  // A table would lose the small squares.
  OpBuilder builder(op);
  GraphBuilder graph(builder, op.getLoc());
  Value root =
      graph.pin(graph.pointwise(op.getInput(), {.scale = stage.scale, .bias = stage.bias}), 16);
  op.getInputMutable().assign(graph.mul(root, root));
  op.setFunction(Formula());
  op.setScale({1});
  op.setBias({0});
}

/// One product takes the input rounded to 16 bits, and another what that rounding left.
void split(ConvOp conv) {
  OpBuilder builder(conv);
  GraphBuilder graph(builder, conv.getLoc());
  Encoding coarse = encodingFor(withRoom(withRoom(knownRange(conv.getInput()))), 16);
  double step = coarse.scale(0);
  Value rounded = graph.encode(conv.getInput(), coarse);
  Value rest = graph.encode(conv.getInput(), encodingFor(Range{-step, step}, 16),
                            {.addend = rounded, .addendScale = -1});
  conv.getInputMutable().assign(rounded);

  auto second = cast<ConvOp>(builder.clone(*conv));
  second.getInputMutable().assign(rest);
  second->removeAttr(kTensor);
  countMacsAs(second, 0);
  PointwiseOp stage = stageOf(conv);
  Value sums = graph.pin(graph.pointwise(second, {.scale = stage.getScale()}), 32);
  setChannelRanges(sums, knownRange(stage));
  stage.getAddendMutable().assign(sums);
}

struct SplitSpectra : impl::SplitSpectraBase<SplitSpectra> {
  void runOnOperation() override {
    auto splitAll = [&] {
      for (ConvOp conv : llvm::to_vector(getOperation().getOps<ConvOp>()))
        if (bitsOf(originOf(conv.getInput())) == 32 && isFilterBank(conv) &&
            annotatedRange(conv.getInput()))
          atNode(conv, [&] { split(conv); });
    };
    if (failed(reportingErrors(getOperation(), splitAll)))
      signalPassFailure();
  }
};

} // namespace

bool isFilterBank(ConvOp conv) {
  PointwiseOp stage = stageOf(conv);
  return stage && !stage.getAddend() && bitsOf(stage) == 32 && !fixedEncodingOf(stage) &&
         feedsLogarithm(stage) && arrayOf(constantOf(conv.getWeights())).minCoeff() >= 0;
}

void widenSpectra(func::FuncOp function) {
  for (ConvOp conv : llvm::to_vector(function.getOps<ConvOp>()))
    if (isFilterBank(conv))
      widenPowers(conv.getInput());
}

} // namespace dx
