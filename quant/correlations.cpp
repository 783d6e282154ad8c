#include "quant/correlations.h"

#include "kernels/real.h"
#include "quant/weights.h"

#include <Eigen/Cholesky>

#include <numbers>

using namespace dx::npu;

namespace dx {

static constexpr int64_t kLargestBlock = 288;
static constexpr int64_t kMostWindowsPerSample = 400;
/// This share of each variance is taken for unpredictable.
static constexpr double kDamping = 0.003;

std::vector<FilterBlock> blocksOf(ConvOp conv) {
  int64_t depth = product(shapeOf(conv.getWeights()).drop_front());
  int64_t size = ceilDiv(depth, ceilDiv(depth, kLargestBlock));
  std::vector<FilterBlock> blocks;
  for (int64_t group = 0; group < conv.getGroups(); ++group)
    for (int64_t first = 0; first < depth; first += size)
      blocks.push_back({group, group * depth + first, std::min(size, depth - first)});
  return blocks;
}

Correlations::Correlations(ConvOp conv, int64_t samples) : conv_(conv), window_(conv.getWindow()) {
  int64_t channels = channelsOf(conv.getInput());
  int64_t taps = window_.taps();
  // A block has all the taps of its channels, since neighbouring pixels are the most alike.
  for (FilterBlock place : blocksOf(conv)) {
    Block &block = blocks_.emplace_back(place);
    for (int64_t i : llvm::seq(place.first, place.first + place.size))
      block.columns.push_back(i % taps * channels + i / taps);
  }
  int64_t wanted = 1024 + 12 * blocks_[0].size;
  windowsPerSample_ = std::min(
      {ceilDiv(wanted, samples), kMostWindowsPerSample, product(shapeOf(conv).drop_back())});
  batch_.resize(0, taps * channels);
}

void Correlations::observe(int64_t sample, const Tensor &input) {
  DimsRef shape = shapeOf(conv_);
  int64_t pixels = product(shape.drop_back());
  int64_t channels = input.channels();
  for (int64_t i = 0; i < windowsPerSample_; ++i) {
    // One window from each even share of the image, at a place that never repeats.
    int64_t number = sample * windowsPerSample_ + i;
    double within = std::fmod(static_cast<double>(number) * std::numbers::phi, 1);
    int64_t pixel = (i * pixels + static_cast<int64_t>(within * static_cast<double>(pixels))) /
                    windowsPerSample_;
    auto row = batch_.row(number % batch_.rows()).setZero();
    for (int64_t tap = 0; tap < window_.taps(); ++tap) {
      int64_t y = pixel / shape[2] % shape[1] * window_.stride[0] +
                  tap / window_.kernel[1] * window_.dilation[0] - window_.padBefore[0];
      int64_t x = pixel % shape[2] * window_.stride[1] +
                  tap % window_.kernel[1] * window_.dilation[1] - window_.padBefore[1];
      if (y >= 0 && y < input.size(1) && x >= 0 && x < input.size(2))
        row.segment(tap * channels, channels) =
            matrixOf(input, channels)
                .row((pixel / shape[2] / shape[1] * input.size(1) + y) * input.size(2) + x);
    }
  }
}

/// `x' x`. Large ones go to the kernels, which use the CPU's widest instructions.
static RowMajorMatrix productsOf(RowMajorMatrix &x) {
  if (x.cols() < 32) {
    Eigen::MatrixXf columns = x;
    return columns.transpose().lazyProduct(columns);
  }
  RowMajorMatrix products(x.cols(), x.cols());
  auto view = [](RowMajorMatrix &matrix) {
    return Tensor(DType::F32, Layout::rowMajor({1, matrix.rows(), matrix.cols()}), matrix.data());
  };
  kernels::real::matmul(view(x).transpose({0, 2, 1}), view(x), view(products));
  return products;
}

void Correlations::finishBatch(int64_t samples) {
  int64_t rows = samples * windowsPerSample_;
  for (Block &block : blocks_) {
    RowMajorMatrix x = batch_(Eigen::seqN(0, rows), block.columns);
    if (windows_ == 0) {
      block.centre = x.colwise().mean();
      block.sums.setZero(block.size);
      block.products.setZero(block.size, block.size);
    }
    x.rowwise() -= block.centre;
    for (auto row : x.rowwise())
      block.sums += row;
    block.products += productsOf(x);
  }
  windows_ += rows;
}

void Correlations::finish(const Eigen::ArrayXd &variance, const Eigen::ArrayXd &mean) {
  batch_ = {};
  int64_t size = blocks_[0].size;
  order_ = Tensor(DType::F32, {blocks_.back().first + blocks_.back().size});
  factors_ = Tensor::filled(DType::F32, {order_.size(), size}, 0);
  // With few windows for a block's size, much of what seems to be correlation is chance.
  double scarcity = static_cast<double>(size) / static_cast<double>(windows_);
  double share = kDamping + 0.2 * scarcity;
  Eigen::ArrayXd damping = share * variance + 1e-5 * mean.square();
  Eigen::ArrayXd strengths = strengthsOf(conv_) + 1e-30;
  // A channel that the samples hardly excite must not take the others' errors, as use may excite
  // it.
  double floor = kDamping + std::pow(std::min(scarcity, 1.0), 2) / 2;
  int64_t inputs = channelsOf(conv_.getWeights());
  for (int64_t first = 0; first < damping.size() && inputs > 1; first += inputs) {
    auto own = Eigen::seqN(first, inputs);
    damping(own) +=
        (floor * (variance * strengths)(own).mean() / strengths(own)).min(variance.maxCoeff());
  }
  for (const Block &block : blocks_)
    factor(block, damping, strengths);
  blocks_.clear();
}

void Correlations::factor(const Block &block, const Eigen::ArrayXd &damping,
                          const Eigen::ArrayXd &strengths) {
  int64_t channels = damping.size();
  int64_t inputs = channelsOf(conv_.getWeights());
  auto placeOf = [&](int64_t i) {
    return block.columns[i] / channels * inputs + block.columns[i] % inputs;
  };
  Eigen::RowVectorXf mean = block.sums / windows_;
  Eigen::MatrixXf covariance = block.products / windows_ - mean.transpose() * mean;
  for (auto [i, column] : llvm::enumerate(block.columns))
    covariance.diagonal()(i) = 1.001F * std::max(covariance(i, i), 0.0F) +
                               static_cast<float>(damping[column % channels]) + 1e-30F;

  Dims order = identityOrder(block.size);
  std::ranges::stable_sort(order, {}, [&](int64_t i) {
    return covariance(i, i) * strengths[block.columns[i] % channels];
  });
  Eigen::MatrixXf sorted = covariance(order, order);
  Eigen::LLT<Eigen::MatrixXf> cholesky(sorted);
  auto factor =
      matrixOf(factors_, factors_.channels()).block(block.first, 0, block.size, block.size);
  if (cholesky.info() == Eigen::Success && cholesky.matrixLLT().allFinite())
    factor = cholesky.matrixL().toDenseMatrix();
  else
    factor.diagonal() = sorted.diagonal().cwiseSqrt();
  for (auto [position, i] : llvm::enumerate(order))
    order_.data<float>()[block.first + position] = static_cast<float>(placeOf(i));
}

void Correlations::setMeasures() const {
  setMeasure(conv_->getResult(0), measure::kFactors, factors_);
  setMeasure(conv_->getResult(0), measure::kOrder, order_);
}

} // namespace dx
