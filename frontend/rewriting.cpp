#include "frontend/rewriting.h"

#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;

namespace dx {

LogicalResult rewriteGreedily(func::FuncOp function, RewritePatternSet patterns) {
  GreedyRewriteConfig config;
  config.setUseTopDownTraversal().setMaxIterations(GreedyRewriteConfig::kNoLimit);
  LogicalResult result = applyPatternsGreedily(function, std::move(patterns), config);
  npu::releaseUnusedBlobs(function->getParentOp());
  return result;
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
