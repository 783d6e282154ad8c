// How each float op of `npu` passes a gradient back to its operands.
#include "dialects/npu/builder.h"
#include "dialects/npu/models.h"
#include "dialects/npu/types.h"
#include "interpreter/gradients.h"
#include "kernels/real.h"
#include "support/views.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

using Tensors = ArrayRef<Tensor>;
namespace real = kernels::real;

Tensor combined(Combine combine, const Tensor &a, const Tensor &b) {
  Tensor result(DType::F32, broadcastShape(a.shape(), b.shape()));
  real::elementwise(combine, a, b, result);
  return result;
}

Tensor times(const Tensor &a, const Tensor &b) { return combined(Combine::Mul, a, b); }

/// Adds `share` to `total`, if that is wanted. Where `total` was broadcast, its shares add up.
void accumulate(const Tensor &total, Tensor share) {
  if (!total)
    return;
  if (share.size() > total.size()) {
    Tensor sums(DType::F32, total.shape());
    real::reduce(Combine::Add, share.dense(), sums);
    share = sums;
  }
  // A scalar meets its scale as a list of one.
  if (share.rank() > total.rank())
    share = share.reshape(total.shape());
  real::elementwise(Combine::Add, total, share, total);
}

/// The gradient goes to whichever values a minimum or a maximum took.
Tensor wherePicked(const Tensor &values, const Tensor &result, const Tensor &gradient) {
  return times(gradient, combined(Combine::Equal, values, result));
}

/// The share of each output pixel's gradient that goes back through one tap's weights.
Tensor throughTap(const Tensor &gradient, const Tensor &weights, int64_t groups) {
  int64_t filters = weights.size(0) / groups;
  if (filters == 1 && weights.channels() == 1)
    return times(gradient, weights.reshape({1, 1, 1, groups}).dense());
  int64_t pixels = gradient.size() / gradient.channels();
  Tensor shares(DType::F32, {groups, pixels, weights.channels()});
  real::matmul(gradient.reshape({pixels, groups, filters}).transpose({1, 0, 2}).dense(),
               weights.reshape({groups, filters, weights.channels()}).dense(), shares);
  return shares.transpose({1, 0, 2}).reshape(
      replaced(gradient.shape(), 3, groups * weights.channels()));
}

Backward differentiate(ConvOp op) {
  return [window = op.getWindow(), groups = op.getGroups()](Tensors in, const Tensor &,
                                                            const Tensor &gradient, Tensors back) {
    for (const real::Tap &tap : real::tapsOf(window, in[0].shape(), gradient.shape()))
      if (back[0])
        accumulate(tap.of(back[0]),
                   throughTap(gradient, in[1].slice(1, tap.row, 1).slice(2, tap.column, 1), groups)
                       .slice({tap.outputs.origin, tap.inputs.shape}));
  };
}

Backward differentiate(MatMulOp /*op*/) {
  return [](Tensors in, const Tensor &, const Tensor &gradient, Tensors back) {
    auto product = [](const Tensor &a, const Tensor &b) {
      Tensor result(DType::F32, {a.size(0), a.size(1), b.size(2)});
      real::matmul(a.dense(), b.dense(), result);
      return result;
    };
    accumulate(back[0], product(gradient, in[1].transpose({0, 2, 1})));
    accumulate(back[1], product(in[0].transpose({0, 2, 1}), gradient));
  };
}

Backward differentiate(PoolOp op) {
  return [window = op.getWindow(), adds = op.accumulates()](Tensors in, const Tensor &result,
                                                            const Tensor &gradient, Tensors back) {
    // Of equal values only the first gets it. After another pool, a whole window may be equal.
    Tensor left = gradient.clone();
    for (const real::Tap &tap : back[0] ? real::tapsOf(window, in[0].shape(), gradient.shape())
                                        : std::vector<real::Tap>()) {
      Tensor whole = left.slice(tap.outputs);
      Tensor share = adds ? whole : wherePicked(tap.of(in[0]), result.slice(tap.outputs), whole);
      accumulate(tap.of(back[0]), share);
      if (!adds)
        real::elementwise(Combine::Sub, whole, share, whole);
    }
  };
}

Backward differentiate(ReduceOp op) {
  if (op.getCombine() == Combine::ArgMax)
    return nullptr;
  return [adds = op.accumulates()](Tensors in, const Tensor &result, const Tensor &gradient,
                                   Tensors back) {
    if (adds)
      return accumulate(back[0], gradient);
    // Equal values share it.
    Tensor counts(DType::F32, result.shape());
    real::reduce(Combine::Add, combined(Combine::Equal, in[0], result), counts);
    (1 / max(Formula(), 1)).apply(counts.values<float>());
    accumulate(back[0], wherePicked(in[0], result, times(gradient, counts)));
  };
}

Backward differentiate(BinaryOp op) {
  Combine combine = op.getCombine();
  if (isComparison(combine))
    return nullptr;
  return [=](Tensors in, const Tensor &result, const Tensor &gradient, Tensors back) {
    for (int side : {0, 1}) {
      Tensor sign = Tensor::filled(DType::F32, {}, combine == Combine::Sub && side == 1 ? -1 : 1);
      accumulate(back[side], combine == Combine::Min || combine == Combine::Max
                                 ? wherePicked(in[side], result, gradient)
                                 : times(gradient, combine == Combine::Mul ? in[1 - side] : sign));
    }
  };
}

Backward differentiate(ResizeOp op) {
  return [positions = op.getPositions()](Tensors in, const Tensor &, const Tensor &gradient,
                                         Tensors back) {
    for (int64_t row = 0; back[0] && row < in[1].size(0); ++row) {
      Tensor weights = in[1].slice(0, row, 1).reshape({1, in[1].size(1), 1, 1});
      accumulate(back[0].slice(1, positions[row], weights.size()),
                 times(gradient.slice(1, row, 1), weights));
    }
  };
}

/// By a central difference, which serves every formula.
Formula slopeOf(const Formula &function) {
  Formula x;
  Formula step = call("abs", x) * 0x1p-7 + 0x1p-20;
  return (function.of(x + step) - function.of(x - step)) / (step * 2);
}

Backward differentiate(PointwiseOp op) {
  Stage stage = Stage::of(op);
  real::Pointwise slope{stage.scale, stage.bias, slopeOf(stage.function), stage.addendScale};
  return [=](Tensors in, const Tensor &, const Tensor &gradient, Tensors back) {
    Tensor inner = gradient;
    if (!stage.function.isIdentity()) {
      inner = Tensor(DType::F32, gradient.shape());
      slope.run(in[0], stage.addend && !stage.addAfter ? in[1] : Tensor(), inner);
      // Masks, and values that a select passes over, have no slope.
      for (auto [share, outer] : llvm::zip(inner.values<float>(), gradient.values<float>()))
        share = std::abs(share) < 1e30F ? share * outer : 0;
    }
    accumulate(back[0], stage.scale == std::vector<float>{1}
                            ? inner
                            : times(inner, Tensor::of<float>(stage.scale)));
    if (stage.addend)
      accumulate(back[1], times(stage.addAfter ? gradient : inner,
                                Tensor::filled(DType::F32, {}, stage.addendScale)));
  };
}

template <class Op>
  requires(Op::template hasTrait<ViewOp::Trait>())
Backward differentiate(Op op) {
  return [view = op.view(Layout::rowMajor(shapeOf(op.getInput()))).value()](
             Tensors, const Tensor &, const Tensor &gradient, Tensors back) {
    bool repeats = std::is_same_v<Op, BroadcastOp>;
    accumulate(repeats || !back[0] ? back[0] : back[0].view(view.first, view.second), gradient);
  };
}

Backward differentiate(ConcatOp op) {
  return [boxes = op.getBoxes()](Tensors, const Tensor &, const Tensor &gradient, Tensors back) {
    for (auto [part, box] : llvm::zip(back, boxes))
      accumulate(part, gradient.slice(box));
  };
}

Backward differentiate(SelectOp /*op*/) {
  return [](Tensors in, const Tensor &, const Tensor &gradient, Tensors back) {
    Tensor onFalse =
        times(gradient, combined(Combine::Equal, in[0], Tensor::filled(DType::F32, {}, 0)));
    accumulate(back[1], combined(Combine::Sub, gradient, onFalse));
    accumulate(back[2], onFalse);
  };
}

Backward differentiate(GatherOp /*op*/) {
  return [](Tensors in, const Tensor &, const Tensor &gradient, Tensors back) {
    for (int64_t i = 0; back[0] && i < in[1].size(); ++i) {
      int64_t row = std::clamp<int64_t>(std::llround(in[1].data<float>()[i]), 0, in[0].size(1) - 1);
      accumulate(back[0].slice(1, row, 1), gradient.slice(1, i, 1));
    }
  };
}

template <class Op>
struct Model : Differentiable::ExternalModel<Model<Op>, Op> {
  Backward differentiate(Operation *op) const { return dx::differentiate(cast<Op>(op)); }
};

} // namespace

void registerDifferentiation(DialectRegistry &registry) {
  attachModels<Model, BinaryOp, BroadcastOp, ConcatOp, ConvOp, GatherOp, MatMulOp, PointwiseOp,
               PoolOp, ReduceOp, ReshapeOp, ResizeOp, SelectOp, SliceOp, TransposeOp>(registry);
}

} // namespace dx
