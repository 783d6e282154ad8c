// What the frontend's passes share.
#pragma once

#include "dialects/npu/builder.h"

#include "mlir/IR/PatternMatch.h"

namespace dx {

/// Applies the patterns until none matches, and drops dead ops and their constants.
mlir::LogicalResult rewriteGreedily(mlir::func::FuncOp function, mlir::RewritePatternSet patterns);

/// A builder for ops that stand for all of `ops`, and so carry all their node names.
npu::GraphBuilder builderFor(mlir::PatternRewriter &rewriter,
                             llvm::ArrayRef<mlir::Operation *> ops);

inline mlir::LogicalResult replace(mlir::PatternRewriter &rewriter, mlir::Operation *op,
                                   mlir::Value value) {
  rewriter.replaceOp(op, value);
  return mlir::success();
}

mlir::LogicalResult mergeReshapes(npu::ReshapeOp op, mlir::PatternRewriter &rewriter);

/// The op that defines `value`, if it is an `Op` and nothing else uses the value.
template <class Op>
Op soleProducer(mlir::Value value) {
  return value.hasOneUse() ? value.getDefiningOp<Op>() : nullptr;
}

} // namespace dx
