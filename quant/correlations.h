// How the inputs of a convolution's filters vary together.
//
// A filter's inputs are cut into blocks, as the covariance of thousands would take long to find and
// need more samples than there are. For each group of the convolution and each block, the measure
// `order` lists the inputs, by their places in a filter and the weakest first. `factors` has a row
// for each: its row of the Cholesky factor of the block's covariance.
#pragma once

#include "quant/measures.h"

namespace dx {

/// Where a block's rows lie in both measures.
struct FilterBlock {
  int64_t group;
  int64_t first;
  int64_t size;
};

std::vector<FilterBlock> blocksOf(npu::ConvOp conv);

class Correlations {
public:
  Correlations(npu::ConvOp conv, int64_t samples);

  /// What it holds of each sample, until its batch is finished.
  int64_t bytesPerSample() const { return windowsPerSample_ * batch_.cols() * 4; }
  /// Samples come in batches of this many, in any order within one.
  void setBatch(int64_t samples) { batch_.resize(samples * windowsPerSample_, batch_.cols()); }

  /// Keeps some of the input's windows. Threads may call it at once.
  void observe(int64_t sample, const Tensor &input);
  void finishBatch(int64_t samples);
  /// Damps the covariances with the variance and the mean of each input channel, and factors them.
  void finish(const Eigen::ArrayXd &variance, const Eigen::ArrayXd &mean);
  void setMeasures() const;

private:
  struct Block : FilterBlock {
    /// Its inputs' places in a window.
    std::vector<int64_t> columns;
    /// Sums are taken around this, so that floats keep their digits.
    Eigen::RowVectorXf centre;
    Eigen::RowVectorXf sums;
    RowMajorMatrix products;
  };

  void factor(const Block &block, const Eigen::ArrayXd &damping, const Eigen::ArrayXd &strengths);

  npu::ConvOp conv_;
  Window window_;
  int64_t windowsPerSample_;
  int64_t windows_ = 0;
  /// A row for each window of this batch: its taps, each with all channels.
  RowMajorMatrix batch_;
  std::vector<Block> blocks_;
  Tensor factors_;
  Tensor order_;
};

} // namespace dx
