#include "quant/weights.h"

#include "support/error.h"
#include "support/parallel.h"

#include <Eigen/Core>

namespace dx {
namespace {

constexpr int kLargestWeight = 127;
/// A bias and a sum each stay below this, so that together they fit 32 bits.
constexpr double kAccumulatorLimit = 0x1p30;

/// One output channel's weights, in units of its scale.
struct Filter {
  /// A finer scale would overflow the accumulator, by a large bias or by a very long sum.
  double finestScale;
  float largest;
  /// If the weights are multiples of one step: the lowest and the highest of those multiples.
  std::optional<std::pair<int, int>> grid;
};

/// Looks for the coarsest grid of at most 255 steps from zero to the largest weight.
std::optional<std::pair<int, int>> findGrid(const Eigen::ArrayXf &weights, float largest) {
  for (int steps = 1; steps <= UINT8_MAX; ++steps) {
    float factor = largest == 0 ? 0 : static_cast<float>(steps) / largest;
    auto isOnGrid = [&](float weight) {
      return std::abs(weight * factor - std::rint(weight * factor)) < 1e-3F;
    };
    if (llvm::all_of(weights, isOnGrid))
      return std::pair<int, int>(std::lrint(weights.minCoeff() * factor),
                                 std::lrint(weights.maxCoeff() * factor));
  }
  return std::nullopt;
}

/// The integers that all filters' grids span together, if every filter has one.
std::optional<std::pair<int, int>> sharedSpan(llvm::ArrayRef<Filter> filters) {
  std::pair<int, int> span;
  for (const Filter &filter : filters) {
    if (!filter.grid)
      return std::nullopt;
    span = {std::min(span.first, filter.grid->first), std::max(span.second, filter.grid->second)};
  }
  return span;
}

/// How many steps lie between zero and a filter's largest weight: the finest grid that contains its
/// own, and stays between `low` and `high`.
int stepsOnGrid(std::pair<int, int> grid, int low, int high) {
  int steps = std::max({-grid.first, grid.second, 1});
  int times = std::max(1, kLargestWeight / steps);
  while (grid.first * times < low || grid.second * times > high)
    --times;
  return steps * times;
}

} // namespace

Weights quantizeWeights(const Tensor &weights, int64_t groups, const npu::Encoding &input,
                        llvm::ArrayRef<double> biases) {
  int64_t outputs = weights.size(0);
  int64_t inputs = weights.channels();
  int64_t depth = weights.size() / outputs;
  // Weights absorb the ratios between their input channels' scales.
  double inputScale = *llvm::max_element(input.scales);
  Eigen::ArrayXf ratios = Eigen::ArrayXf::NullaryExpr(groups * inputs, [&](Eigen::Index c) {
    return static_cast<float>(input.scale(c) / inputScale);
  });
  auto rowOf = [&](int64_t c) -> Eigen::ArrayXf {
    Eigen::Map<Eigen::ArrayXXf> taps(weights.data<float>() + c * depth, inputs, depth / inputs);
    Eigen::ArrayXXf scaled =
        taps.colwise() * ratios.segment(c / (outputs / groups) * inputs, inputs);
    return scaled.reshaped();
  };

  std::vector<Filter> filters(outputs);
  parallelFor(outputs, [&](int64_t c, int) {
    Eigen::ArrayXf row = rowOf(c);
    double total = row.abs().sum();
    if (!std::isfinite(total + biases[c]))
      throw Error("its weights are infinite or not numbers", "", "export the model again");
    float largest = row.abs().maxCoeff();
    filters[c] = {std::max(std::abs(biases[c]) / inputScale, total * 255) / kAccumulatorLimit,
                  largest, findGrid(row, largest)};
  });

  // A command has one zero point for its weights. Grids that it cannot bring within a byte take
  // two.
  std::optional<std::pair<int, int>> span = sharedSpan(filters);
  bool wide = span && span->second - span->first > UINT8_MAX;
  DType storage = wide ? DType::I16 : DType::I8;
  int zero = span && !wide ? std::clamp(0, INT8_MIN - span->first, INT8_MAX - span->second) : 0;
  Weights result{Tensor(storage, weights.shape()),
                 {storage, std::vector<double>(outputs), std::vector<int32_t>(outputs, zero)},
                 std::vector<double>(outputs)};
  std::vector<double> sums(outputs);
  parallelFor(outputs, [&](int64_t c, int) {
    const Filter &filter = filters[c];
    int steps = span ? stepsOnGrid(filter.grid.value(), static_cast<int>(lowestOf(storage)) - zero,
                                   static_cast<int>(highestOf(storage)) - zero)
                     : kLargestWeight;
    auto scale =
        static_cast<float>(std::max({double{filter.largest} / steps, filter.finestScale, 1e-30}));
    Eigen::ArrayXf row = (rowOf(c) / scale).rint();
    sums[c] = row.abs().sum();
    row += static_cast<float>(zero);
    result.integers.reshape({outputs, depth})
        .slice(0, c, 1)
        .assign(Tensor(DType::F32, Layout::rowMajor({depth}), row.data()).cast(storage));
    result.encoding.scales[c] = scale;
    result.sumScales[c] = scale * inputScale;
  });
  result.largestSum = *llvm::max_element(sums);
  return result;
}

} // namespace dx
