#include "frontend/rewriting.h"

#include "dialects/diagnostics.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace dx {

namespace {

/// Keeps a pattern's exceptions from crossing MLIR's driver. After one, nothing more is rewritten.
class GuardedPattern : public RewritePattern {
public:
  GuardedPattern(std::unique_ptr<RewritePattern> pattern, bool &broken)
      : RewritePattern(MatchAnyOpTypeTag(), pattern->getBenefit(), pattern->getContext()),
        pattern_(std::move(pattern)), broken_(broken) {}

  LogicalResult matchAndRewrite(Operation *op, PatternRewriter &rewriter) const override {
    std::optional<TypeID> interface = pattern_->getRootInterfaceID();
    bool applies = interface ? op->getName().hasInterface(*interface)
                             : pattern_->getRootKind() == op->getName();
    LogicalResult result = failure();
    if (applies && !broken_)
      broken_ =
          failed(reportingErrors(op, [&] { result = pattern_->matchAndRewrite(op, rewriter); }));
    return result;
  }

private:
  std::unique_ptr<RewritePattern> pattern_;
  bool &broken_;
};

} // namespace

LogicalResult rewriteGreedily(func::FuncOp function, RewritePatternSet patterns) {
  bool broken = false;
  for (std::unique_ptr<RewritePattern> &pattern : patterns.getNativePatterns())
    pattern = std::make_unique<GuardedPattern>(std::move(pattern), broken);
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal().setMaxIterations(GreedyRewriteConfig::kNoLimit);
  LogicalResult result = applyPatternsGreedily(function, std::move(patterns), config);
  npu::releaseUnusedBlobs(function->getParentOp());
  return failure(failed(result) || broken);
}

npu::GraphBuilder builderFor(PatternRewriter &rewriter, ArrayRef<Operation *> ops) {
  auto locations = llvm::map_to_vector(ops, [](Operation *op) { return op->getLoc(); });
  return {rewriter, rewriter.getFusedLoc(locations)};
}

LogicalResult mergeReshapes(npu::ReshapeOp op, PatternRewriter &rewriter) {
  if (!op.getInput().getDefiningOp<npu::ReshapeOp>())
    return rewriter.notifyMatchFailure(op, "there is nothing to merge with");
  return replace(rewriter, op, builderFor(rewriter, {op}).reshape(op.getInput(), npu::shapeOf(op)));
}

} // namespace dx
