// How each op of `npu` is evaluated. Integer ops use the simulator's kernels, on whole tensors.
#include "dialects/npu/builder.h"
#include "dialects/npu/models.h"
#include "interpreter/interpreter.h"
#include "kernels/integer.h"
#include "kernels/picking.h"
#include "kernels/real.h"

#include <cmath>

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

using Operands = ArrayRef<Tensor>;
namespace real = kernels::real;

kernels::Destination raw(const Tensor &result) {
  static const kernels::OutputStage unchanged;
  return {unchanged, result};
}

/// Calls `kernel` on the tensors as the integer kernels take them: with four axes. Any more axes
/// in front are looped over.
void inFourAxes(Operands tensors, function_ref<void(Operands)> kernel) {
  size_t rank = std::max<size_t>(tensors[0].rank(), 4);
  Dims shape = withRank(tensors[0].shape(), rank);
  Dims index(rank - 4, 0);
  do {
    SmallVector<Tensor, 3> parts;
    for (const Tensor &tensor : tensors) {
      Layout layout = broadcasted(tensor.layout(), withRank(tensor.shape(), rank));
      Layout inner(DimsRef(layout.shape()).take_back(4), DimsRef(layout.strides()).take_back(4));
      parts.push_back(tensor ? tensor.view(inner, layout.offsetOf(index)) : tensor);
    }
    kernel(parts);
  } while (nextIndex(index, shape));
}

Evaluation evaluate(ConvOp op) {
  Tensor weights = constantOf(op.getWeights());
  Window window = op.getWindow();
  if (isFloat(op))
    return [conv = real::Convolution(shapeOf(op.getInput()), weights, op.getGroups(), window,
                                     shapeOf(op))](Operands in, const Tensor &result) {
      conv.run(in[0], result);
    };
  Encoding input = Encoding::of(op.getInput());
  kernels::Filter filter(weights, Encoding::of(op.getWeights()).zero(0), op.getGroups(), window,
                         {input.storage, input.zeros});
  return [=](Operands in, const Tensor &result) {
    kernels::convolve(in[0], filter, window, {}, raw(result));
  };
}

Evaluation evaluate(MatMulOp op) {
  if (isFloat(op))
    return [](Operands in, const Tensor &result) { real::matmul(in[0], in[1], result); };
  return [lhs = Encoding::of(op.getLhs()),
          zero = Encoding::of(op.getRhs()).zero(0)](Operands in, const Tensor &result) {
    for (int64_t batch = 0; batch < result.size(0); ++batch) {
      auto image = [&](const Tensor &tensor) {
        return tensor.slice(0, batch, 1).reshape({1, 1, tensor.size(1), tensor.size(2)});
      };
      kernels::Filter filter(image(in[1]).transpose({3, 0, 1, 2}), zero, 1, {},
                             {lhs.storage, lhs.zeros});
      kernels::convolve(image(in[0]), filter, {}, {}, raw(image(result)));
    }
  };
}

Evaluation evaluate(PoolOp op) {
  Combine combine = op.getCombine();
  Window window = op.getWindow();
  if (isFloat(op))
    return [=](Operands in, const Tensor &result) { real::pool(combine, in[0], window, result); };
  return [=, zeros = Encoding::of(op.getInput()).zeros](Operands in, const Tensor &result) {
    kernels::pool(combine, in[0], window, zeros, raw(result));
  };
}

Evaluation evaluate(ReduceOp op) {
  Combine combine = op.getCombine();
  if (isFloat(op) && combine == Combine::ArgMax)
    return [](Operands in, const Tensor &result) {
      result.assign(kernels::argMax(in[0], result.shape()).cast(DType::F32));
    };
  if (isFloat(op))
    return [=](Operands in, const Tensor &result) { real::reduce(combine, in[0], result); };
  // With the reduced axes together in the middle, any rank fits the kernel's four axes.
  Dims order = identityOrder(shapeOf(op).size());
  std::ranges::stable_partition(order, [&](int64_t axis) { return shapeOf(op)[axis] == 1; });
  return [=, count = op.getCount()](Operands in, const Tensor &result) {
    kernels::reduce(combine, in[0].transpose(order).dense().reshape({1, 1, count, result.size()}),
                    raw(result.reshape({1, 1, 1, result.size()})));
  };
}

Evaluation evaluate(BinaryOp op) {
  Combine combine = op.getCombine();
  if (isFloat(op))
    return [=](Operands in, const Tensor &result) {
      real::elementwise(combine, in[0], in[1], result);
    };
  int32_t lhsZero = Encoding::of(op.getLhs()).zero(0);
  int32_t rhsZero = Encoding::of(op.getRhs()).zero(0);
  return [=](Operands in, const Tensor &result) {
    Dims shape = result.shape();
    inFourAxes({result, in[0].broadcast(shape), in[1].broadcast(shape)}, [&](Operands part) {
      kernels::elementwise(combine, part[1], lhsZero, part[2], rhsZero, raw(part[0]));
    });
  };
}

Evaluation evaluate(ResizeOp op) {
  if (isFloat(op))
    return [positions = op.getPositions()](Operands in, const Tensor &result) {
      real::resize(in[0], positions, in[1], result);
    };
  Tensor rows = rowsOf(op);
  return [rows = rows.reshape(withRank(rows.shape(), 4)),
          first = op.getPositions()[0]](Operands in, const Tensor &result) {
    kernels::resize(in[0].slice(1, first, in[0].size(1) - first), rows, raw(result));
  };
}

/// Replaces each value with the nearest that a uniform encoding holds.
void roundTo(const Encoding &encoding, const Tensor &tensor) {
  auto scale = static_cast<float>(encoding.scale(0));
  auto [low, high] = encoding.range();
  for (float &value : tensor.values<float>())
    value = std::clamp(std::rint(value / scale) * scale, static_cast<float>(low),
                       static_cast<float>(high));
}

Evaluation evaluate(PointwiseOp op) {
  Stage stage = Stage::of(op);
  real::Pointwise pointwise{stage.scale, stage.bias, stage.function, stage.addendScale,
                            stage.addAfter};
  return [=, fixed = fixedEncodingOf(op)](Operands in, const Tensor &result) {
    pointwise.run(in[0], in.size() > 1 ? in[1] : Tensor(), result);
    // Such rounding is the model's own.
    if (fixed)
      roundTo(*fixed, result);
  };
}

Evaluation evaluate(RescaleOp op) {
  kernels::OutputStage stage(op.getSettings(),
                             {constantOf(op.getScale()), constantOf(op.getAddendScale()),
                              constantOf(op.getTable()), constantOf(op.getOutputScale())},
                             channelsOf(op));
  size_t addend = op.getAddend() ? op.getAddendMutable()[0].getOperandNumber() : 0;
  return [=](Operands in, const Tensor &result) {
    inFourAxes({result, in[0], addend ? in[addend].broadcast(result.shape()) : Tensor()},
               [&](Operands part) { kernels::copy(part[1], {stage, part[0], part[2]}); });
  };
}

Evaluation evaluate(SoftmaxOp op) {
  Dims rows(shapeOf(op));
  rows[op.getAxis()] = 1;
  return [rows](Operands in, const Tensor &result) {
    Tensor row(DType::F32, rows);
    real::reduce(Combine::Max, in[0], row);
    real::elementwise(Combine::Sub, in[0], row, result);
    Formula::call("exp", {Formula()}).apply(result.values<float>());
    real::reduce(Combine::Add, result, row);
    (1 / Formula()).apply(row.values<float>());
    real::elementwise(Combine::Mul, result, row, result);
  };
}

template <class Op>
  requires(Op::template hasTrait<ViewOp::Trait>())
Evaluation evaluate(Op op) {
  return [view = op.view(Layout::rowMajor(shapeOf(op.getInput()))).value()](Operands in,
                                                                            const Tensor &result) {
    result.assign(in[0].view(view.first, view.second));
  };
}

Evaluation evaluate(ConcatOp op) {
  return [boxes = op.getBoxes()](Operands in, const Tensor &result) {
    for (auto [part, box] : llvm::zip(in, boxes))
      result.slice(box).assign(part);
  };
}

Evaluation evaluate(SelectOp /*op*/) {
  return [](Operands in, const Tensor &result) { kernels::select(in[0], in[1], in[2], result); };
}

Evaluation evaluate(GatherOp /*op*/) {
  return [](Operands in, const Tensor &result) { kernels::gather(in[0], in[1], result); };
}

Evaluation evaluate(FilterOp op) {
  return [threshold = op.getThreshold()](Operands in, const Tensor &result) {
    kernels::keepRows(in[0], threshold, result);
  };
}

Evaluation evaluate(PadOp op) {
  Box inside{Dims(op.getOrigin()), Dims(shapeOf(op.getInput()))};
  return [inside, value = op.getValue().convertToFloat()](Operands in, const Tensor &result) {
    llvm::fill(result.values<float>(), value);
    result.slice(inside).assign(in[0]);
  };
}

template <class Op>
struct Model : Evaluable::ExternalModel<Model<Op>, Op> {
  Evaluation prepare(Operation *op) const { return evaluate(cast<Op>(op)); }
};

} // namespace

void registerEvaluation(DialectRegistry &registry) {
  attachModels<Model, BinaryOp, BroadcastOp, ConcatOp, ConvOp, FilterOp, GatherOp, MatMulOp, PadOp,
               PointwiseOp, PoolOp, ReduceOp, RescaleOp, ReshapeOp, ResizeOp, SelectOp, SliceOp,
               SoftmaxOp, TransposeOp>(registry);
}

} // namespace dx
