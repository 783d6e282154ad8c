// Convolutions and pools. Each is wrapped in transposes to and from channels last.
#include "frontend/onnx/node.h"

using mlir::Value;

namespace dx {
namespace {

/// A node's windows. One over a single axis slides along the only row of an image.
struct Geometry {
  Window window;
  Window::Pair input = {1, 1};
  Window::Pair padAfter = {0, 0};
  /// More padding after that, which `ceil_mode` needs for its last window.
  Window::Pair overhang = {0, 0};

  Geometry(const Node &node, DimsRef kernel) {
    size_t axes = kernel.size();
    Node::require(axes == 1 || axes == 2, std::format("its window has {} axes", axes));
    Node::require(node.rank() == axes + 2, "its window does not match its input");
    auto list = [&](const char *name, size_t count, int64_t least) {
      Dims values = node.integers(name, Dims(count, least));
      Node::require(values.size() == count && *llvm::min_element(values) >= least,
                    std::format("its {} are not valid", name));
      return values;
    };
    Node::require(*llvm::min_element(kernel) > 0, "its window is empty");
    Dims pads = list("pads", 2 * axes, 0);
    for (size_t i = 0; i < axes; ++i) {
      int axis = static_cast<int>(i + 2 - axes);
      input[axis] = node.shape()[i + 2];
      window.kernel[axis] = kernel[i];
      window.stride[axis] = list("strides", axes, 1)[i];
      window.dilation[axis] = list("dilations", axes, 1)[i];
      pad(node, axis, pads[i], pads[i + axes]);
    }
  }

  void pad(const Node &node, int axis, int64_t before, int64_t after) {
    std::string mode = node.text("auto_pad");
    int64_t stride = window.stride[axis];
    if (mode == "SAME_UPPER" || mode == "SAME_LOWER") {
      int64_t total =
          std::max<int64_t>(0, window.span(axis, ceilDiv(input[axis], stride)) - input[axis]);
      before = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
      after = total - before;
    } else if (mode == "VALID") {
      before = after = 0;
    }
    window.padBefore[axis] = before;
    padAfter[axis] = after;
    int64_t room = input[axis] + before + after - window.span(axis, 1);
    // One more window is taken if there are values left over, and it starts before the padding.
    int64_t start = room < 0 ? 0 : roundUp(room, stride);
    if (node.integer("ceil_mode") != 0 && room > -stride && start < input[axis] + before)
      overhang[axis] = start - room;
  }

  Window::Pair padAndOverhang() const {
    return {padAfter[0] + overhang[0], padAfter[1] + overhang[1]};
  }
};

/// N x C x spatial axes, as an image with channels last.
Value toImage(Node &node, Value value) {
  Value moved = node.transpose(value, channelsLastOrder(npu::shapeOf(value).size()));
  Dims shape(npu::shapeOf(moved));
  shape.insert(shape.begin() + 1, 4 - shape.size(), 1);
  return node.reshape(moved, shape);
}

Value fromImage(Node &node, Value image) {
  Dims shape(npu::shapeOf(image));
  shape.erase(shape.begin() + 1, shape.begin() + 1 + (4 - node.rank()));
  return node.transpose(node.reshape(image, shape), inverseOrder(channelsLastOrder(node.rank())));
}

Results convolution(Node &node) {
  Node::require(node.isKnown(1), "its weights are not known at compile time");
  Node::require(node.rank(1) > 2, "its weights have no spatial axis");
  Geometry geometry(node, DimsRef(node.shape(1)).drop_front(2));
  if (node.shape(0)[1] != node.shape(1)[1] * node.integer("group"))
    throw Error("its weights do not match its input",
                std::format("the input is {} and the weights are {}, in {} groups",
                            shapeText(node.shape(0)), shapeText(node.shape(1)),
                            node.integer("group")),
                "check the input shapes that you gave");
  Value image = toImage(node, node.input(0));
  Value result = node.conv(image, toImage(node, node.input(1)), geometry.window, geometry.padAfter);
  return fromImage(node, node.has(2) ? node.add(result, node.input(2)) : result);
}

/// Pools the image. A window that is the whole image is a reduction, which can be cut in pieces.
Value pool(Node &node, Combine combine, const Geometry &geometry) {
  Value image = toImage(node, node.input());
  const Window &window = geometry.window;
  Window::Pair none = {0, 0};
  if (window.kernel == geometry.input && window.padBefore == none &&
      geometry.padAndOverhang() == none)
    return node.reduce(combine, image, {1, 2});
  return node.pool(combine, image, window, geometry.padAndOverhang());
}

Results maxPool(Node &node) {
  return fromImage(node, pool(node, Combine::Max, Geometry(node, node.integers("kernel_shape"))));
}

/// How many taps of the window at `position` count towards an average, along one axis.
int64_t countedTaps(const Geometry &geometry, int axis, int64_t position, bool countsPadding) {
  const Window &window = geometry.window;
  int64_t low = countsPadding ? -window.padBefore[axis] : 0;
  int64_t high = geometry.input[axis] + (countsPadding ? geometry.padAfter[axis] : 0);
  return llvm::count_if(llvm::seq(window.kernel[axis]), [&](int64_t tap) {
    int64_t at =
        position * window.stride[axis] + tap * window.dilation[axis] - window.padBefore[axis];
    return at >= low && at < high;
  });
}

Results averagePool(Node &node) {
  Geometry geometry(node, node.integers("kernel_shape"));
  auto taps = static_cast<float>(geometry.window.taps());
  Value mean = node.map(pool(node, Combine::Add, geometry), Formula() / taps);
  // Windows at the edges may count fewer taps. Where none does, this factor folds away.
  DimsRef shape = npu::shapeOf(mean);
  bool countsPadding = node.integer("count_include_pad") != 0;
  std::vector<float> factors;
  for (int64_t y = 0; y < shape[1]; ++y)
    for (int64_t x = 0; x < shape[2]; ++x) {
      int64_t counted =
          countedTaps(geometry, 0, y, countsPadding) * countedTaps(geometry, 1, x, countsPadding);
      factors.push_back(taps / static_cast<float>(std::max<int64_t>(counted, 1)));
    }
  return fromImage(
      node, node.mul(mean, node.constant(Tensor::of<float>(factors, {shape[1], shape[2], 1}))));
}

} // namespace

void addWindows(Converters &converters) {
  converters.insert({{"AveragePool", averagePool}, {"Conv", convolution}, {"MaxPool", maxPool}});
}

} // namespace dx
