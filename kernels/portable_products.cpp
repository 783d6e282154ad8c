#include "kernels/portable_products.h"

#include <Eigen/Core>

#include <atomic>

namespace dx::kernels::real {
namespace {

using Matrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using View = Eigen::Map<Matrix, Eigen::Unaligned, Eigen::OuterStride<>>;

std::atomic<int> openScopes = 0;

/// The matrix at `index` of a batch, which broadcasts.
View matrixAt(const Tensor &dense, DimsRef index) {
  int64_t matrix = 0;
  for (auto [axis, position] : llvm::enumerate(index))
    matrix = matrix * dense.size(axis) + position % dense.size(axis);
  int64_t rows = dense.size(index.size());
  int64_t columns = dense.channels();
  return {dense.data<float>() + matrix * rows * columns, rows, columns,
          Eigen::OuterStride(columns)};
}

/// Fills each row of `patches` with the window of one output pixel, from the pixel `first` on.
void gather(const Tensor &input, const Window &window, DimsRef output, int64_t first,
            Matrix &patches) {
  Dims shape = input.shape();
  patches.setZero();
  for (int64_t row = 0; row < patches.rows(); ++row) {
    int64_t pixel = first + row;
    int64_t image = pixel / (output[1] * output[2]);
    int64_t top = pixel / output[2] % output[1] * window.stride[0] - window.padBefore[0];
    int64_t left = pixel % output[2] * window.stride[1] - window.padBefore[1];
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      int64_t y = top + tap / window.kernel[1] * window.dilation[0];
      int64_t x = left + tap % window.kernel[1] * window.dilation[1];
      if (y >= 0 && y < shape[1] && x >= 0 && x < shape[2])
        std::copy_n(input.data<float>() + ((image * shape[1] + y) * shape[2] + x) * shape[3],
                    shape[3], &patches(row, tap * shape[3]));
    }
  }
}

/// One matrix product for each group. A row of `filters` is the window of one output channel.
void multiplyGroups(const Matrix &patches, const View &filters, int64_t groups, int64_t taps,
                    Eigen::Ref<Matrix> results) {
  int64_t inputs = filters.cols() / taps;
  int64_t outputs = filters.rows() / groups;
  Matrix ofGroup(patches.rows(), groups == 1 ? 0 : filters.cols());
  for (int64_t group = 0; group < groups; ++group) {
    for (int64_t tap = 0; groups > 1 && tap < taps; ++tap)
      ofGroup.middleCols(tap * inputs, inputs) =
          patches.middleCols((tap * groups + group) * inputs, inputs);
    results.middleCols(group * outputs, outputs).noalias() =
        (groups == 1 ? patches : ofGroup) *
        filters.middleRows(group * outputs, outputs).transpose();
  }
}

/// The same for groups of one channel, whose products would be too small to be fast.
void multiplyChannels(const Matrix &patches, const View &filters, Eigen::Ref<Matrix> results) {
  Matrix byTap = filters.transpose();
  int64_t channels = byTap.cols();
  results.setZero();
  for (int64_t row = 0; row < patches.rows(); ++row)
    for (int64_t tap = 0; tap < byTap.rows(); ++tap)
      results.row(row) +=
          patches.row(row).segment(tap * channels, channels).cwiseProduct(byTap.row(tap));
}

} // namespace

PortableProducts::PortableProducts() {
  // Eigen's instruction set is fixed when it is compiled, but it splits sums to fit the caches.
  if (openScopes++ == 0)
    Eigen::setCpuCacheSizes(32 << 10, 512 << 10, 4 << 20);
}

PortableProducts::~PortableProducts() { --openScopes; }

bool PortableProducts::isOn() { return openScopes > 0; }

void PortableConvolution::run(const Tensor &input, const Tensor &output) const {
  constexpr int64_t pixelsAtOnce = 256;
  int64_t channels = output.channels();
  int64_t pixels = output.size() / channels;
  View filters = matrixAt(weights.reshape({channels, weights.size() / channels}), {});
  View results = matrixAt(output.reshape({pixels, channels}), {});
  Matrix patches;
  for (int64_t first = 0; first < pixels; first += pixelsAtOnce) {
    int64_t count = std::min(pixelsAtOnce, pixels - first);
    patches.resize(count, window.taps() * input.channels());
    gather(input, window, output.shape(), first, patches);
    if (groups == channels && groups == input.channels())
      multiplyChannels(patches, filters, results.middleRows(first, count));
    else
      multiplyGroups(patches, filters, groups, window.taps(), results.middleRows(first, count));
  }
}

void portableMatmul(const Tensor &a, const Tensor &b, const Tensor &output) {
  Tensor left = a.dense();
  Tensor right = b.dense();
  Dims batch(DimsRef(output.shape()).drop_back(2));
  Dims index(batch.size(), 0);
  do
    matrixAt(output, index).noalias() = matrixAt(left, index) * matrixAt(right, index);
  while (nextIndex(index, batch));
}

} // namespace dx::kernels::real
