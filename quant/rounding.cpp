// Error-compensating rounding, after Frantar et al., "GPTQ" (arXiv 2210.17323).
//
// Errors `e` in a filter's weights give its sums a noise of `|L' e|^2`, where `L L'` is the inputs'
// covariance. `L` is triangular, so going from the last input to the first, each weight can be
// rounded to make up for what its input predicts of the errors before.
#include "dialects/diagnostics.h"
#include "quant/correlations.h"
#include "quant/passes.h"
#include "quant/weights.h"

#include <ranges>

using namespace mlir;
using namespace dx::npu;
using Eigen::MatrixXf;

namespace dx {
#define GEN_PASS_DEF_ROUNDWEIGHTS
#include "quant/passes.h.inc"

namespace {

/// Inputs are rounded so many at a time, and those before them corrected in one product.
constexpr int64_t kPanel = 32;
/// A short filter may by luck fit a slightly coarser grid much better, so several are tried.
constexpr int64_t kShortFilter = 64;
constexpr int64_t kGrids = 48;
constexpr float kGridSpacing = 1.0F / 160;

/// Rounds the weights, which are in steps and have a row for each filter. Gives each row's noise.
Eigen::ArrayXf roundCompensating(MatrixXf &weights, const MatrixXf &factor, float largest) {
  MatrixXf shares = factor * factor.diagonal().cwiseInverse().asDiagonal();
  MatrixXf wanted = weights;
  MatrixXf errors(weights.rows(), kPanel);
  Eigen::ArrayXf noise = Eigen::ArrayXf::Zero(weights.rows());
  for (int64_t end = weights.cols(); end > 0; end -= kPanel) {
    int64_t first = std::max<int64_t>(end - kPanel, 0);
    for (int64_t i = end - 1; i >= first; --i) {
      auto error = errors.col(i - first);
      error = wanted.col(i).array().rint().min(largest).max(-largest);
      noise += ((error - wanted.col(i)) * factor(i, i)).array().square();
      weights.col(i).swap(error);
      error = weights.col(i) - error;
      wanted.middleCols(first, i - first).noalias() -=
          error * shares.row(i).segment(first, i - first);
    }
    wanted.leftCols(first).noalias() -=
        errors.leftCols(end - first) * shares.block(first, 0, end - first, first);
  }
  return noise;
}

class Rounding {
public:
  Rounding(ConvOp conv, Weights &result)
      : result_(result), weights_(constantOf(conv.getWeights())),
        factors_(measureOf(conv, measure::kFactors)), order_(measureOf(conv, measure::kOrder)),
        ratios_(result.ratios(channelsOf(conv.getInput()))),
        filters_(weights_.size(0) / conv.getGroups()), depth_(weights_.size() / weights_.size(0)) {}

  void round(FilterBlock block) const {
    Dims places(llvm::map_range(arrayOf(order_).segment(block.first, block.size),
                                [](float x) { return std::lround(x); }));
    Eigen::VectorXf ratios = Eigen::VectorXf::NullaryExpr(block.size, [&](int64_t i) {
      return ratios_[block.group * weights_.channels() + places[i] % weights_.channels()];
    });
    MatrixXf factor =
        ratios.cwiseInverse().asDiagonal() *
        matrixOf(factors_, factors_.channels()).block(block.first, 0, block.size, block.size);

    int64_t first = block.group * filters_;
    int64_t grids = depth_ <= kShortFilter ? kGrids : 1;
    auto scaleOf = [&](int64_t row) {
      return static_cast<float>(result_.encoding.scales[first + row / grids]) *
             (1 + static_cast<float>(row % grids) * kGridSpacing);
    };
    MatrixXf steps(filters_ * grids, block.size);
    for (int64_t row = 0; row < steps.rows(); ++row)
      steps.row(row) =
          matrixOf(weights_, depth_)(first + row / grids, places).cwiseProduct(ratios.transpose()) /
          scaleOf(row);
    Eigen::ArrayXf noise = roundCompensating(
        steps, factor, result_.integers.type() == DType::I8 ? kLargestWeight : kLargestWideWeight);

    for (int64_t filter = 0; filter < filters_; ++filter) {
      int64_t best = *std::ranges::min_element(
          std::views::iota(filter * grids, (filter + 1) * grids), {},
          [&](int64_t row) { return std::sqrt(noise[row]) * scaleOf(row); });
      if (grids > 1)
        result_.encoding.scales[first + filter] = scaleOf(best);
      withType(result_.integers.type(), [&]<class T>(T) {
        for (auto [place, step] : llvm::zip(places, steps.row(best)))
          result_.integers.data<T>()[(first + filter) * depth_ + place] = static_cast<T>(step);
      });
    }
  }

private:
  Weights &result_;
  Tensor weights_;
  Tensor factors_;
  Tensor order_;
  Eigen::ArrayXf ratios_;
  /// In a group.
  int64_t filters_;
  int64_t depth_;
};

void roundWeightsOf(ConvOp conv, Weights &weights) {
  if (!measureOf(conv, measure::kFactors))
    return;
  Rounding rounding(conv, weights);
  for (FilterBlock block : blocksOf(conv))
    rounding.round(block);
}

struct RoundWeights : impl::RoundWeightsBase<RoundWeights> {
  void runOnOperation() override {
    auto roundAll = [&] { reviseWeights(getOperation(), roundWeightsOf); };
    if (failed(reportingErrors(getOperation(), roundAll)))
      signalPassFailure();
  }
};

} // namespace
} // namespace dx
