// Resize works on one axis after another. Each output position lies at some real position of the
// input, and takes the nearest entry or a weighted sum of those around it.
#include "frontend/onnx/ops/shared.h"
#include "support/limits.h"

#include <cmath>

using mlir::Value;

namespace dx {
namespace {

struct Axis {
  int64_t input;
  int64_t output;
  float scale = 1;
  /// The part of the input that tf_crop_and_resize takes.
  float start = 0;
  float end = 1;

  bool isUnchanged() const { return input == output && scale == 1 && start == 0 && end == 1; }

  /// In floats and in this order, as ONNX Runtime has it, so that ties fall alike.
  float sourceOf(const std::string &mode, int64_t position) const {
    auto x = static_cast<float>(position);
    auto from = static_cast<float>(input);
    auto to = static_cast<float>(output);
    if (mode == "asymmetric")
      return x / scale;
    if (mode == "align_corners")
      return output == 1 ? 0 : x * (from - 1) / (to - 1);
    if (mode == "tf_half_pixel_for_nn")
      return (x + 0.5F) / scale;
    if (mode == "tf_crop_and_resize")
      return output == 1 ? (start + end) / 2 * (from - 1)
                         : start * (from - 1) + x * (end - start) * (from - 1) / (to - 1);
    if (mode == "half_pixel_symmetric")
      return from / 2 * (1 - to / (scale * from)) + (x + 0.5F) / scale - 0.5F;
    Node::require(mode.ends_with("half_pixel"),
                  std::format("its coordinate mode '{}' is unknown", mode));
    return output == 1 && mode == "pytorch_half_pixel" ? 0 : (x + 0.5F) / scale - 0.5F;
  }
};

void keepAspectRatio(const Node &node, std::vector<Axis> &axes, DimsRef named) {
  std::string policy = node.text("keep_aspect_ratio_policy", "stretch");
  if (policy == "stretch")
    return;
  auto [least, most] =
      std::ranges::minmax(llvm::map_to_vector(named, [&](int64_t i) { return axes[i].scale; }));
  for (int64_t i : named) {
    axes[i].scale = policy == "not_larger" ? least : most;
    axes[i].output = std::llround(axes[i].scale * static_cast<float>(axes[i].input));
  }
}

std::vector<Axis> axesOf(const Node &node) {
  std::vector<Axis> axes;
  for (int64_t size : node.shape())
    axes.push_back({size, size});
  Dims named = node.axesIn(node.integers("axes"));
  std::vector<float> scales = node.reals("scales", node.version() < 11 ? 1 : 2);
  Dims sizes = node.integers("sizes", 3);
  Node::require(scales.size() + sizes.size() == named.size(),
                "it does not have a size or a scale for each axis");
  bool crops = node.text("coordinate_transformation_mode") == "tf_crop_and_resize";
  std::vector<float> region = crops ? node.reals("roi", 1) : std::vector<float>();
  for (auto [i, index] : llvm::enumerate(named)) {
    Axis &axis = axes[index];
    auto length = static_cast<float>(axis.input);
    if (region.size() == 2 * named.size())
      std::tie(axis.start, axis.end) = std::pair(region[i], region[i + named.size()]);
    axis.scale = scales.empty() ? static_cast<float>(sizes[i]) / length : scales[i];
    axis.output = scales.empty() ? sizes[i] : static_cast<int64_t>(length * scales[i]);
    Node::require(axis.output > 0 && axis.start <= axis.end, "its result is empty or mirrored");
  }
  if (scales.empty())
    keepAspectRatio(node, axes, named);
  return axes;
}

float sourceOf(const Node &node, const Axis &axis, int64_t position) {
  return axis.sourceOf(node.text("coordinate_transformation_mode", "asymmetric"), position);
}

Dims nearestPositions(const Node &node, const Axis &axis) {
  std::string mode = node.text("nearest_mode", axis.scale < 1 ? "ceil" : "floor");
  Dims positions;
  for (int64_t i = 0; i < axis.output; ++i) {
    float x = sourceOf(node, axis, i);
    float nearest = mode == "floor"               ? std::floor(x)
                    : mode == "ceil"              ? std::ceil(x)
                    : mode == "round_prefer_ceil" ? std::floor(x + 0.5F)
                                                  : std::ceil(x - 0.5F);
    positions.push_back(std::clamp<int64_t>(std::llround(nearest), 0, axis.input - 1));
  }
  return positions;
}

/// Axes whose entries are each repeated alike, the usual case, need only one broadcast together.
Value nearest(Node &node, Value input, llvm::ArrayRef<Axis> axes) {
  Dims times(axes.size(), 1);
  for (auto [index, axis] : llvm::enumerate(axes)) {
    if (axis.isUnchanged())
      continue;
    Dims positions = nearestPositions(node, axis);
    int64_t copies = axis.output / axis.input;
    auto isCopy = [&](auto entry) {
      return entry.value() == static_cast<int64_t>(entry.index()) / copies;
    };
    if (axis.output % axis.input == 0 && llvm::all_of(llvm::enumerate(positions), isCopy))
      times[index] = copies;
    else
      input = take(node, input, index, positions);
  }
  return repeated(node, input, times, Repeat::Entries);
}

double cubic(double x, double a) {
  return x <= 1  ? ((a + 2) * x - (a + 3)) * x * x + 1
         : x < 2 ? ((x - 5) * x + 8) * x * a - 4 * a
                 : 0;
}

Value interpolate(Node &node, Value input, size_t index, const Axis &axis) {
  bool isCubic = node.text("mode") == "cubic";
  // Against aliasing, the filter widens as the axis shrinks.
  double spread = node.integer("antialias") != 0 ? std::max(1.0, 1.0 / axis.scale) : 1;
  double radius = (isCubic ? 2 : 1) * spread;
  auto reach = static_cast<int64_t>(std::ceil(2 * radius));
  int64_t taps = std::min(reach, axis.input);
  bool excludes = node.integer("exclude_outside") != 0;
  double a = node.real("cubic_coeff_a");
  Dims positions;
  Tensor weights = Tensor::filled(DType::F32, {axis.output, taps}, 0);
  for (int64_t row = 0; row < axis.output; ++row) {
    double centre = sourceOf(node, axis, row);
    auto first = static_cast<int64_t>(std::floor(centre - radius)) + 1;
    positions.push_back(std::clamp<int64_t>(first, 0, axis.input - taps));
    auto own = weights.slice(0, row, 1).values<float>();
    for (int64_t at = first; at < first + reach; ++at) {
      double distance = std::abs(static_cast<double>(at) - centre) / spread;
      int64_t inside = std::clamp<int64_t>(at, 0, axis.input - 1);
      if (inside == at || !excludes)
        own[inside - positions.back()] +=
            static_cast<float>(isCubic ? cubic(distance, a) : std::max(0.0, 1 - distance));
    }
    float total = std::accumulate(own.begin(), own.end(), 0.0F);
    for (float &weight : own)
      weight = total == 0 ? 1 / static_cast<float>(taps) : weight / total;
  }
  return node.resize(input, index, positions, weights);
}

/// Outputs that lie outside the input get a fixed value.
Value extrapolate(Node &node, Value input, size_t index, const Axis &axis) {
  Dims line = replaced(Dims(npu::shapeOf(input).size(), 1), index, axis.output);
  Value inside = node.tabulated(line, [&](DimsRef at) {
    float x = sourceOf(node, axis, at[index]);
    return x >= 0 && x <= static_cast<float>(axis.input - 1);
  });
  return node.select(inside, input, node.scalar(node.real("extrapolation_value")));
}

Value resampled(Node &node, Value input, llvm::ArrayRef<Axis> axes) {
  bool picks = node.text("mode") == "nearest";
  // In a quantized model integers stand for reals, so they need only be within a step.
  bool rounds = !picks && !isReal(node.type());
  Node::require(!rounds || input.getParentRegion()->getParentOp()->hasAttr(npu::kQuantized),
                "it interpolates integers");
  Value result = picks ? nearest(node, input, axes) : input;
  for (auto [index, axis] : llvm::enumerate(axes))
    if (!picks && !axis.isUnchanged())
      result = interpolate(node, result == input ? input : node.widen(result, 16), index, axis);
  for (auto [index, axis] : llvm::enumerate(axes))
    if (axis.start < 0 || axis.end > 1)
      result = extrapolate(node, result, index, axis);
  return rounds ? node.encode(result, wholeEncodingOf(node.type())) : result;
}

Results resize(Node &node) {
  // The channels go last. An axis of size 1 stands in for them if every candidate changes.
  std::vector<Axis> axes = axesOf(node);
  Dims shape(llvm::map_range(axes, [](const Axis &axis) { return axis.output; }));
  checkSize("its result", shape);
  size_t channels = axes.size() > 1 && axes[1].isUnchanged() ? 1 : axes.size() - 1;
  if (axes.empty() || !axes[channels].isUnchanged()) {
    channels = axes.size();
    axes.push_back({1, 1});
  }
  Value input = node.reshape(
      node.input(), Dims(llvm::map_range(axes, [](const Axis &axis) { return axis.input; })));
  Dims order = movingAxis(axes.size(), channels, axes.size() - 1);
  auto moved = llvm::map_to_vector(order, [&](int64_t i) { return axes[i]; });
  return node.reshape(
      node.transpose(resampled(node, node.transpose(input, order), moved), inverseOrder(order)),
      shape);
}

} // namespace

void addResize(Converters &converters) {
  Converter converter{
      resize, Gives::AnyType,
      "Constant sizes, scales and region. Integers only by `nearest`, or in a quantized model"};
  converters.insert({{"Resize", converter}, {"Upsample", converter}});
}

} // namespace dx
