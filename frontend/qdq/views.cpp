#include "frontend/qdq/views.h"

#include "llvm/ADT/SmallVectorExtras.h"

#include <format>

namespace dx::qdq {

View View::of(std::string name, DimsRef shape, DimsRef axes) {
  Dims onnxShape = permuted(shape, axes);
  Dims strides(shape.size(), 0);
  for (auto [axis, stride] : llvm::zip(axes, Layout::rowMajor(onnxShape).strides()))
    strides[axis] = stride;
  return {std::move(name), onnxShape, Layout(shape, strides)};
}

View View::of(const Tensor &constant, std::optional<npu::Encoding> encoding) {
  return {"", constant.shape(), Layout::rowMajor(constant.shape()), constant.dense(),
          std::move(encoding)};
}

Dims including(Dims axes, int64_t axis) {
  if (llvm::is_contained(axes, axis))
    return axes;
  // Next to its neighbour, so that a reshape can join them.
  int64_t before = axis - 1;
  while (before >= 0 && !llvm::is_contained(axes, before))
    --before;
  axes.insert(axes.begin() + (before < 0 ? 0 : positionOf(axes, before) + 1), axis);
  return axes;
}

static Dims withAllAxes(Dims axes, size_t rank) {
  for (int64_t axis : identityOrder(rank))
    axes = including(axes, axis);
  return axes;
}

Dims View::axes() const {
  Dims sizes = shape();
  Dims strides = layout.strides();
  Dims units;
  Dims others;
  for (int64_t axis : identityOrder(sizes.size()))
    (sizes[axis] == 1 ? units : others).push_back(axis);
  std::ranges::sort(others, std::greater(), [&](int64_t axis) { return strides[axis]; });

  Dims onnxSizes = onnxShape;
  llvm::erase(onnxSizes, 1);
  if (permuted(sizes, others) != onnxSizes)
    return withAllAxes(others, sizes.size());
  // Axes of size 1 go where the tensor has them, which saves a Reshape.
  Dims result;
  for (int64_t size : onnxShape)
    if (Dims &from = size == 1 ? units : others; !from.empty()) {
      result.push_back(from.front());
      from.erase(from.begin());
    }
  return result;
}

Dims axesFor(DimsRef shape, llvm::ArrayRef<View> operands) {
  auto costToMove = [](const View &view) { return view.constant ? 0 : view.layout.size(); };
  Dims axes = std::ranges::max_element(operands, {}, costToMove)->axes();
  for (int64_t axis : identityOrder(shape.size()))
    if (shape[axis] > 1)
      axes = including(axes, axis);
  return axes;
}

std::string Mover::roundedLike(const View &view, const std::string &moved) {
  return view.encoding ? rounding_.pair(moved, *view.encoding) : moved;
}

std::string Mover::reshapedTensor(const View &view, DimsRef shape) {
  if (DimsRef(view.onnxShape) == shape)
    return view.name;
  std::string &result = moved_[std::format("{} as {}", view.name, shapeText(shape))];
  if (result.empty())
    result = roundedLike(view, writer_.node("Reshape", {view.name, writer_.list(shape)}));
  return result;
}

std::string Mover::arranged(const View &view, DimsRef axes) {
  Dims shape = permuted(view.shape(), axes);
  View wanted = view;
  wanted.layout = Layout(shape, permuted(view.layout.strides(), axes));
  if (view.constant) {
    Tensor elements = view.constant.view(wanted.layout);
    int64_t channels = positionOf(axes, std::ssize(view.shape()) - 1);
    return view.encoding ? rounding_.constant(elements, *view.encoding, channels)
                         : writer_.constant(elements);
  }
  if (isDense(wanted.layout))
    return reshapedTensor(view, shape);
  Dims found = withAllAxes(wanted.axes(), shape.size());
  std::string source = reshapedTensor(view, permuted(shape, found));
  std::string &result = moved_[std::format("{} from {}", source, shapeText(found))];
  if (result.empty())
    result = roundedLike(
        view, writer_.node("Transpose", {source}, {integers("perm", inverseOrder(found))}));
  return result;
}

View Mover::reshaped(View view, DimsRef shape) {
  if (std::optional<Layout> layout = dx::reshaped(view.layout, shape)) {
    view.layout = *layout;
    return view;
  }
  // The new axes keep their order in memory if they can, so a channel shuffle is one Transpose.
  Dims axes = identityOrder(shape.size());
  if (auto runs = reshapedInRuns(view.layout, shape)) {
    llvm::erase_if(axes, [&](int64_t axis) { return shape[axis] == 1; });
    std::ranges::sort(axes, std::greater(),
                      [&](int64_t axis) { return std::ranges::min((*runs)[axis].strides()); });
    Layout all = Layout::tuple(llvm::map_to_vector(axes, [&](int64_t i) { return (*runs)[i]; }));
    view.layout = Layout(all.shape(), all.strides());
  }
  View result = View::of(arranged(view, identityOrder(view.shape().size())), shape, axes);
  result.onnxShape = view.shape();
  if (view.encoding && view.encoding->isUniform())
    result.encoding = view.encoding;
  return result;
}

} // namespace dx::qdq
