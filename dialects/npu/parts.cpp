#include "dialects/npu/parts.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;

namespace dx::npu {
namespace {

/// More are steps of a loop, or interleaved pixels.
constexpr size_t kMostParts = 8;

/// For each element of a value, the number of the tensor that it was first computed in.
class Origins {
public:
  Tensor of(Value value) {
    if (!known_.contains(value)) {
      Tensor numbers = trace(value);
      known_[value] = numbers;
    }
    return known_.at(value);
  }

private:
  Tensor trace(Value value) {
    if (auto view = value.getDefiningOp<ViewOp>()) {
      Tensor input = of(view->getOperand(0)).dense();
      auto [layout, offset] = view.view(input.layout()).value();
      return input.view(layout, offset);
    }
    if (auto concat = value.getDefiningOp<ConcatOp>())
      return concatenate(
          llvm::map_to_vector(concat.getParts(), [&](Value part) { return of(part); }),
          concat.getAxis());
    return Tensor::filled(DType::I32, {}, ++count_).broadcast(shapeOf(value));
  }

  DenseMap<Value, Tensor> known_;
  int count_ = 0;
};

std::vector<Box> partsAlong(size_t axis, const Tensor &origins) {
  Box part = Box::whole(origins.shape());
  part.shape[axis] = 1;
  std::vector<Box> parts = {part};
  for (int64_t i = 1; i < origins.size(axis); ++i) {
    part.origin[axis] = i;
    if (origins.slice(axis, i, 1).dense().bytes() == origins.slice(axis, i - 1, 1).dense().bytes())
      ++parts.back().shape[axis];
    else
      parts.push_back(part);
  }
  return parts;
}

} // namespace

std::vector<Box> partsOf(Value value) {
  if (originOf(value).getDefiningOp<ConcatOp>() && !shapeOf(value).empty()) {
    Tensor origins = Origins().of(value);
    Dims axes = identityOrder(origins.rank());
    std::ranges::stable_sort(axes, {}, [&](int64_t axis) { return origins.size(axis); });
    for (int64_t axis : axes)
      if (std::vector<Box> parts = partsAlong(axis, origins);
          parts.size() > 1 && parts.size() <= kMostParts)
        return parts;
  }
  return {Box::whole(shapeOf(value))};
}

} // namespace dx::npu
