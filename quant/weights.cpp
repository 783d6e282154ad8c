#include "quant/weights.h"

#include "dialects/diagnostics.h"
#include "dialects/npu/builder.h"
#include "quant/encodings.h"
#include "quant/spectra.h"
#include "support/error.h"
#include "support/parallel.h"

using namespace mlir;
using namespace dx::npu;

namespace dx {
namespace {

constexpr llvm::StringLiteral kIntegers = "npu.integers";
constexpr llvm::StringLiteral kIntegersType = "npu.integers_type";
constexpr llvm::StringLiteral kInputType = "npu.input_type";
constexpr llvm::StringLiteral kExact = "npu.exact";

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

/// For each filter, how far its output stage moves its sums.
std::vector<double> offsetsOf(ConvOp op) {
  std::vector<double> offsets(channelsOf(op));
  auto user = op->hasOneUse() ? dyn_cast<PointwiseOp>(*op->user_begin()) : nullptr;
  if (!user)
    return offsets;
  Stage stage = Stage::of(user);
  // Fine weights make the sums long, and then a table's centre or a channel's zero point counts
  // too.
  std::optional<Encoding> output =
      bitsOf(op.getWeights()) > 8 ? plannedEncoding(user) : std::nullopt;
  auto centreOf = [&](int64_t c) {
    if (!stage.function.asClamp())
      return annotatedRange(op).value_or(Range()).magnitude();
    return llvm::all_equal(output->zeros) ? 0 : std::abs(output->zero(c) * output->scale(c));
  };
  for (int64_t c = 0; c < channelsOf(op); ++c)
    if (stage.scaleAt(c) != 0)
      offsets[c] = std::abs(stage.biasAt(c) / stage.scaleAt(c)) + (output ? 1.5 * centreOf(c) : 0);
  return offsets;
}

class NearestRounding {
public:
  NearestRounding(ConvOp conv, const Encoding &input)
      : conv_(conv), weights_(constantOf(conv.getWeights())), result_{.input = input},
        ratios_(result_.ratios(channelsOf(conv.getInput()))),
        perGroup_(weights_.size(0) / conv.getGroups()), filters_(weights_.size(0)) {}

  Weights run() {
    surveyFilters();
    // A command has one zero point for its weights. Grids that it cannot bring within a byte take
    // two, unless 8 bits are asked for.
    std::optional<std::pair<int, int>> span = sharedSpan(filters_);
    int bits = bitsOf(conv_.getWeights());
    bool overflows = span && span->second - span->first > UINT8_MAX;
    if (overflows && !isPinned(conv_.getWeights()))
      bits = 16;
    else if (overflows && bits == 8)
      span.reset();
    DType storage = bits > 8 ? DType::I16 : DType::I8;
    int zero =
        span && bits == 8 ? std::clamp(0, INT8_MIN - span->first, INT8_MAX - span->second) : 0;
    result_.integers = Tensor(storage, weights_.shape());
    result_.encoding = {storage, std::vector<double>(filters_.size()),
                        std::vector(filters_.size(), zero)};
    std::atomic<bool> isExact = span.has_value();
    parallelFor(std::ssize(filters_), [&](int64_t c, int) {
      const Filter &filter = filters_[c];
      int steps = span
                      ? stepsOnGrid(filter.grid.value(), static_cast<int>(lowestOf(storage)) - zero,
                                    static_cast<int>(highestOf(storage)) - zero)
                  : bits > 8 ? kLargestWideWeight
                             : kLargestWeight;
      if (zero == 0 && filter.finestScale > double{filter.largest} / steps && filter.largest > 0)
        isExact = false;
      round(c, static_cast<float>(
                   std::max({double{filter.largest} / steps, filter.finestScale, 1e-30})));
    });
    result_.isExact = isExact;
    return result_;
  }

private:
  Eigen::ArrayXf rowOf(int64_t c) const {
    int64_t inputs = weights_.channels();
    int64_t depth = weights_.size() / weights_.size(0);
    Eigen::Map<Eigen::ArrayXXf> taps(weights_.data<float>() + c * depth, inputs, depth / inputs);
    Eigen::ArrayXf row(depth);
    Eigen::Map<Eigen::ArrayXXf>(row.data(), inputs, depth / inputs) =
        taps.colwise() * ratios_.segment(c / perGroup_ * inputs, inputs);
    return row;
  }

  void surveyFilters() {
    std::vector<double> offsets = offsetsOf(conv_);
    double inputScale = *llvm::max_element(result_.input.scales);
    parallelFor(std::ssize(filters_), [&](int64_t c, int) {
      Eigen::ArrayXf row = rowOf(c);
      double total = row.abs().sum();
      if (!std::isfinite(total + offsets[c]))
        throw Error("its weights are infinite or not numbers", "", "export the model again");
      float largest = row.abs().maxCoeff();
      filters_[c] = {std::max(offsets[c] / inputScale, total * 255) / kAccumulatorLimit, largest,
                     findGrid(row, largest)};
    });
  }

  void round(int64_t c, float scale) {
    Eigen::ArrayXf row = (rowOf(c) / scale).rint() + static_cast<float>(result_.encoding.zeros[c]);
    withType(result_.integers.type(), [&]<class T>(T) {
      Eigen::ArrayX<T>::Map(result_.integers.data<T>() + c * row.size(), row.size()) =
          row.cast<T>();
    });
    result_.encoding.scales[c] = scale;
  }

  ConvOp conv_;
  Tensor weights_;
  Weights result_;
  Eigen::ArrayXf ratios_;
  int64_t perGroup_;
  std::vector<Filter> filters_;
};

} // namespace

Eigen::ArrayXf Weights::ratios(int64_t channels) const {
  double largest = *llvm::max_element(input.scales);
  return Eigen::ArrayXf::NullaryExpr(
      channels, [&](int64_t c) { return static_cast<float>(input.scale(c) / largest); });
}

void Weights::attachTo(ConvOp conv) const {
  MLIRContext *context = conv.getContext();
  // Integers that it has already would be copied.
  if (integers.ownsMemory())
    conv->setAttr(kIntegers, attributeOf(context, integers));
  conv->setAttr(kIntegersType, TypeAttr::get(encoding.type(context, integers.shape(), 0)));
  conv->setAttr(kInputType, TypeAttr::get(input.type(context, shapeOf(conv.getInput()))));
  conv->setAttr(kExact, BoolAttr::get(context, isExact));
}

std::optional<Weights> Weights::attachedTo(ConvOp conv) {
  auto integers = conv->getAttrOfType<ElementsAttr>(kIntegers);
  if (!integers)
    return std::nullopt;
  auto encoding = [&](StringRef name) {
    return Encoding::of(conv->getAttrOfType<TypeAttr>(name).getValue());
  };
  return Weights{tensorOf(integers), encoding(kIntegersType), encoding(kInputType),
                 conv->getAttrOfType<BoolAttr>(kExact).getValue()};
}

void Weights::detachFrom(ConvOp conv) {
  for (StringRef name : {kIntegers, kIntegersType, kInputType, kExact})
    conv->removeAttr(name);
}

Eigen::ArrayXd strengthsOf(ConvOp conv) {
  Tensor weights = constantOf(conv.getWeights());
  auto taps = matrixOf(weights, weights.channels());
  Eigen::ArrayXf sums = Eigen::ArrayXf::Zero(channelsOf(conv.getInput()));
  for (int64_t row = 0; row < taps.rows(); ++row)
    sums.segment(row / (taps.rows() / conv.getGroups()) * taps.cols(), taps.cols()) +=
        taps.row(row).transpose().array().square();
  return sums.cast<double>();
}

bool hasExactWeights(ConvOp conv) {
  Tensor weights = constantOf(conv.getWeights());
  return llvm::all_of(llvm::seq(weights.size(0)), [&](int64_t c) {
    Eigen::ArrayXf row = arrayOf(weights.slice(0, c, 1));
    return findGrid(row, row.abs().maxCoeff()).has_value();
  });
}

Weights nearestWeights(ConvOp conv, const Encoding &input) {
  return NearestRounding(conv, input).run();
}

void reviseWeights(func::FuncOp function, function_ref<void(ConvOp, Weights &)> revise) {
  SmallVector<ConvOp> convs(function.getOps<ConvOp>());
  std::vector<std::optional<Weights>> all(convs.size());
  parallelFor(std::ssize(convs), [&](int64_t i, int) {
    ConvOp conv = convs[i];
    std::optional<Weights> &weights = all[i] = Weights::attachedTo(conv);
    atNode(conv, [&] {
      if (std::optional<Encoding> input = weights ? std::nullopt : plannedEncoding(conv.getInput()))
        weights = nearestWeights(conv, *input);
      // A filter bank's small sums would drown in what is done for the average.
      if (weights && !weights->isExact && !isFilterBank(conv))
        revise(conv, *weights);
    });
  });
  for (auto [conv, weights] : llvm::zip(convs, all))
    if (weights)
      weights->attachTo(conv);
}

} // namespace dx
