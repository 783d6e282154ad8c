// Convolutions and pools. Each is wrapped in transposes to and from channels last. The NPU's
// windows have two axes, so others are made of those.
#include "frontend/onnx/ops/shared.h"

using mlir::Value;

namespace dx {
namespace {

/// How a window slides along one axis.
struct Axis {
  int64_t input = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;
  int64_t after = 0;
  /// More padding after that, which `ceil_mode` needs for its last window.
  int64_t overhang = 0;

  int64_t span() const { return (kernel - 1) * dilation + 1; }
  int64_t room() const { return before + input + after + overhang - span(); }
  int64_t outputs() const { return room() / stride + 1; }
  bool isWhole() const { return kernel == input && before + after + overhang == 0; }

  /// How many taps of the window at `position` count towards an average.
  int64_t countedTaps(int64_t position, bool countsPadding) const {
    return llvm::count_if(llvm::seq(kernel), [&](int64_t tap) {
      int64_t at = position * stride + tap * dilation - before;
      return countsPadding ? at < input + after : at >= 0 && at < input;
    });
  }
};

using Axes = llvm::SmallVector<Axis, 3>;

/// With the pads as the attribute gives them.
Axes givenAxes(const Node &node, DimsRef kernel) {
  size_t count = kernel.size();
  Node::require(count > 0 && node.rank() == count + 2 && product(kernel) > 0,
                "its window does not match its input");
  auto list = [&](const char *name, size_t length, int64_t least) {
    Dims values = node.integers(name, Dims(length, least));
    Node::require(values.size() == length && *llvm::min_element(values) >= least,
                  std::format("its {} are not valid", name));
    return values;
  };
  Dims pads = node.text("auto_pad") == "VALID" ? Dims(2 * count, 0) : list("pads", 2 * count, 0);
  Axes axes;
  for (size_t i = 0; i < count; ++i)
    axes.push_back({node.shape()[i + 2], kernel[i], list("strides", count, 1)[i],
                    list("dilations", count, 1)[i], pads[i], pads[i + count]});
  return axes;
}

bool padsToSame(const Node &node) { return node.text("auto_pad").starts_with("SAME"); }

void sharePadding(const Node &node, Axis &axis, int64_t total) {
  total = std::max<int64_t>(total, 0);
  axis.before = node.text("auto_pad") == "SAME_UPPER" ? total / 2 : total - total / 2;
  axis.after = total - axis.before;
}

Axes slidingAxes(const Node &node, DimsRef kernel) {
  Axes axes = givenAxes(node, kernel);
  for (Axis &axis : axes) {
    if (padsToSame(node))
      sharePadding(node, axis,
                   roundUp(axis.input, axis.stride) - axis.stride + axis.span() - axis.input);
    // One more window is taken if there are values left over, and it starts before the padding.
    int64_t room = axis.room();
    int64_t start = room < 0 ? 0 : roundUp(room, axis.stride);
    if (node.integer("ceil_mode") != 0 && room > -axis.stride && start < axis.input + axis.before)
      axis.overhang = start - room;
  }
  return axes;
}

Window windowOf(const Axis &y, const Axis &x) {
  return {
      {y.kernel, x.kernel}, {y.stride, x.stride}, {y.dilation, x.dilation}, {y.before, x.before}};
}

Window::Pair paddingAfter(const Axis &y, const Axis &x) {
  return {y.after + y.overhang, x.after + x.overhang};
}

Dims outputsOf(llvm::ArrayRef<Axis> axes) {
  return Dims(llvm::map_range(axes, std::mem_fn(&Axis::outputs)));
}

Value channelsLast(Node &node, Value value) {
  return node.transpose(value, channelsLastOrder(npu::shapeOf(value).size()));
}

Value channelsFirst(Node &node, Value value) {
  return node.transpose(value, inverseOrder(channelsLastOrder(npu::shapeOf(value).size())));
}

/// Puts the taps along axis 1 side by side in each group's channels, and its outputs in the batch.
Value tapsAsChannels(Node &node, Value input, const Axis &axis, int64_t groups) {
  DimsRef shape = npu::shapeOf(input);
  DimsRef rest = shape.drop_front(2).drop_back();
  Dims grouped = joined({shape.drop_back(), {groups, shape.back() / groups}});
  Dims none(grouped.size(), 0);
  Value padded = node.pad(node.reshape(input, grouped), replaced(none, 1, axis.before),
                          replaced(none, 1, axis.after), 0);
  Node::require(axis.room() >= 0, "its window is larger than its input");
  llvm::SmallVector<Value> taps;
  for (int64_t tap = 0; tap < axis.kernel; ++tap)
    taps.push_back(node.slice(padded, 1, tap * axis.dilation, axis.outputs(), axis.stride));
  return node.reshape(node.concat(taps, shape.size()),
                      joined({shape[0] * axis.outputs(), rest, shape.back() * axis.kernel}));
}

/// The input, the weights and the result have their channels last.
Value convolve(Node &node, Value input, const Tensor &weights, llvm::ArrayRef<Axis> axes) {
  DimsRef shape = npu::shapeOf(input);
  Value sums;
  if (axes.size() == 2)
    return node.conv(input, node.constant(weights), windowOf(axes[0], axes[1]),
                     paddingAfter(axes[0], axes[1]));
  if (axes.size() == 1) {
    sums = convolve(node, node.reshape(input, {shape[0], 1, shape[1], shape[2]}),
                    weights.reshape({weights.size(0), 1, weights.size(1), weights.size(2)}),
                    {Axis(), axes[0]});
  } else {
    Tensor moved = weights.transpose(movingAxis(weights.rank(), 1, weights.rank() - 2));
    Dims merged =
        joined({DimsRef(moved.shape()).drop_back(2), axes[0].kernel * weights.channels()});
    sums = convolve(node, tapsAsChannels(node, input, axes[0], shape.back() / weights.channels()),
                    moved.reshape(merged), axes.drop_front());
  }
  return node.reshape(sums, joined({shape[0], outputsOf(axes), weights.size(0)}));
}

/// `inputs` is how many channels the weights take.
Tensor weightsOf(const Node &node, int64_t inputs) {
  if (node.rank() < 3 || node.rank(1) != node.rank() || node.shape(0)[1] != inputs)
    throw Error("its weights do not match its input",
                std::format("the input is {} and the weights are {}, in {} groups",
                            shapeText(node.shape(0)), shapeText(node.shape(1)),
                            node.integer("group")),
                "check the input shapes that you gave");
  return node.known(1);
}

Value withBias(Node &node, Value sums) {
  return node.has(2) ? node.add(sums, node.input(2)) : sums;
}

Results convolution(Node &node) {
  Tensor weights = weightsOf(node, node.rank(1) > 1 ? node.shape(1)[1] * node.integer("group") : 0);
  Axes axes = slidingAxes(node, DimsRef(weights.shape()).drop_front(2));
  Value sums = convolve(node, channelsLast(node, node.input()),
                        weights.transpose(channelsLastOrder(weights.rank())), axes);
  return channelsFirst(node, withBias(node, sums));
}

/// With a stride of s, the outputs of a transposed convolution fall into s phases, and each phase
/// is a plain convolution with every sth tap. This gives groups x phases x outputs x taps x inputs.
Tensor weightsByPhase(const Tensor &weights, int64_t groups, llvm::ArrayRef<Axis> axes) {
  int64_t inputs = weights.size(0) / groups;
  int64_t outputs = weights.size(1);
  Dims strides(llvm::map_range(axes, std::mem_fn(&Axis::stride)));
  Dims taps(
      llvm::map_range(axes, [](const Axis &axis) { return ceilDiv(axis.span(), axis.stride); }));
  Tensor result =
      Tensor::filled(DType::F32, {groups, product(strides), outputs, product(taps), inputs}, 0);
  Dims kernel(DimsRef(weights.shape()).drop_front(2));
  Tensor source =
      weights.reshape({groups, inputs, 1, outputs, product(kernel)}).transpose({0, 2, 3, 4, 1});
  Dims at(kernel.size(), 0);
  for (int64_t i = 0; i < product(kernel); ++i, nextIndex(at, kernel)) {
    int64_t phase = 0;
    int64_t tap = 0;
    for (auto [axis, position, count] : llvm::zip(axes, at, taps)) {
      phase = phase * axis.stride + position * axis.dilation % axis.stride;
      tap = tap * count + count - 1 - position * axis.dilation / axis.stride;
    }
    result.slice(1, phase, 1).slice(3, tap, 1).assign(source.slice(3, i, 1));
  }
  return result.reshape(joined({groups * product(strides) * outputs, taps, inputs}));
}

/// From the phases in each group's channels, to their places along the axes.
Value interleavePhases(Node &node, Value sums, int64_t groups, llvm::ArrayRef<Axis> axes) {
  DimsRef shape = npu::shapeOf(sums);
  int64_t count = std::ssize(axes);
  Dims strides(llvm::map_range(axes, std::mem_fn(&Axis::stride)));
  int64_t outputs = shape.back() / product(strides);
  Dims order = {0};
  Dims result = {shape[0]};
  for (int64_t i = 0; i < count; ++i) {
    order.append({1 + i, 2 + count + i});
    result.push_back(shape[1 + i] * strides[i]);
  }
  Value parts = node.reshape(sums, joined({shape.drop_back(), groups, strides, outputs / groups}));
  return node.reshape(node.transpose(parts, joined({order, {1 + count, 2 + 2 * count}})),
                      joined({result, outputs}));
}

Results transposedConvolution(Node &node) {
  Tensor weights = weightsOf(node, node.rank(1) > 0 ? node.shape(1)[0] : 0);
  int64_t groups = node.integer("group");
  Node::require(groups > 0 && weights.size(0) % groups == 0,
                "its channels do not divide into groups");
  Axes axes = givenAxes(node, DimsRef(weights.shape()).drop_front(2));
  Dims extra = node.integers("output_padding", Dims(axes.size(), 0));
  Dims wanted(DimsRef(node.integers("output_shape")).take_back(axes.size()));
  Box kept = Box::whole({node.shape()[0]});
  Axes plain;
  for (auto [i, axis, more] : llvm::enumerate(axes, extra)) {
    int64_t full = (axis.input - 1) * axis.stride + axis.span() + more;
    int64_t size = i < wanted.size()  ? wanted[i]
                   : padsToSame(node) ? axis.input * axis.stride
                                      : full - axis.before - axis.after;
    if (!wanted.empty() || padsToSame(node))
      sharePadding(node, axis, full - size);
    int64_t taps = ceilDiv(axis.span(), axis.stride);
    plain.push_back(
        {.input = axis.input,
         .kernel = taps,
         .before = taps - 1,
         .after = std::max<int64_t>(0, ceilDiv(axis.before + size, axis.stride) - axis.input)});
    kept.origin.push_back(axis.before);
    kept.shape.push_back(size);
  }
  kept = {joined({kept.origin, Dims{0}}), joined({kept.shape, weights.size(1) * groups})};
  Value sums = convolve(node, channelsLast(node, node.input()),
                        weightsByPhase(weights, groups, axes), plain);
  npu::countMacsAs(npu::originOf(sums), product(node.shape()) * (weights.size() / weights.size(0)));
  return channelsFirst(
      node, node.slice(withBias(node, interleavePhases(node, sums, groups, axes)), kept));
}

/// Pools the last two spatial axes, and then any others. The input has its channels last.
Value pool(Node &node, Combine combine, Value input, llvm::ArrayRef<Axis> axes) {
  Dims shape(npu::shapeOf(input));
  // A window that is the whole image is a reduction, which can be cut in pieces.
  if (llvm::all_of(axes, std::mem_fn(&Axis::isWhole)))
    return node.reduce(combine, input, DimsRef(identityOrder(axes.size() + 1)).drop_front());
  Axis x = axes.back();
  Axis y = axes.size() > 1 ? axes.end()[-2] : Axis();
  llvm::ArrayRef<Axis> rest = axes.drop_back(std::min<size_t>(axes.size(), 2));
  DimsRef outer = DimsRef(shape).take_front(1 + rest.size());
  DimsRef inner = DimsRef(shape).drop_front(1 + axes.size());
  Value image = node.reshape(input, {product(outer), y.input, x.input, product(inner)});
  Value pooled = node.pool(combine, image, windowOf(y, x), paddingAfter(y, x));
  pooled = node.reshape(pooled, joined({outer, outputsOf(axes.drop_front(rest.size())), inner}));
  return rest.empty()
             ? pooled
             : pool(node, combine, combine == Combine::Add ? node.widen(pooled, 16) : pooled, rest);
}

Axes poolAxes(const Node &node) { return slidingAxes(node, node.integers("kernel_shape")); }

Results maxPool(Node &node) {
  return channelsFirst(node,
                       pool(node, Combine::Max, channelsLast(node, node.input()), poolAxes(node)));
}

Results averagePool(Node &node) {
  Axes axes = poolAxes(node);
  auto taps = static_cast<double>(product(node.integers("kernel_shape")));
  Value mean =
      node.map(pool(node, Combine::Add, channelsLast(node, node.input()), axes), Formula() / taps);
  // Windows at the edges may count fewer taps. Where none does, this factor folds away.
  bool countsPadding = node.integer("count_include_pad") != 0;
  Value factors = node.tabulated(joined({outputsOf(axes), 1}), [&](DimsRef at) {
    int64_t counted = 1;
    for (auto [axis, position] : llvm::zip(axes, at))
      counted *= axis.countedTaps(position, countsPadding);
    return taps / static_cast<double>(std::max<int64_t>(counted, 1));
  });
  return channelsFirst(node, node.mul(mean, factors));
}

Results lpPool(Node &node) {
  auto p = static_cast<float>(node.integer("p"));
  Value terms = powersToAdd(node, channelsLast(node, node.input()), p);
  return channelsFirst(node, power(node, pool(node, Combine::Add, terms, poolAxes(node)), 1 / p));
}

} // namespace

void addWindows(Converters &converters) {
  converters.insert({
      {"AveragePool", {averagePool}},
      {"Conv", {convolution, Gives::Reals, "Constant weights"}},
      {"ConvTranspose", {transposedConvolution, Gives::Reals, "Constant weights"}},
      {"LpPool", {lpPool}},
      {"MaxPool", {maxPool, Gives::AnyType, "No indices"}},
  });
}

} // namespace dx
