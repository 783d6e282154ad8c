// Images as OpenCV sees them and back, without copies where the layout allows.
#pragma once

#include "support/error.h"
#include "support/tensor.h"

#include <opencv2/core.hpp>

namespace dx {

/// Valid for as long as `image`, which this may replace with a copy.
inline cv::Mat matOf(Tensor &image) {
  if (image.rank() < 2 || image.rank() > 3 || (image.rank() == 3 && image.channels() > 4))
    throw Error(
        std::format("it needs rows x columns x channels, but gets {}", shapeText(image.shape())),
        "", "put it before any transpose or expandDim");
  if (image.type() != DType::U8 && image.type() != DType::F32)
    image = image.cast(DType::F32);
  if (!isDense(image.slice(0, 0, 1).layout()))
    image = image.clone();
  int channels = image.rank() == 3 ? static_cast<int>(image.channels()) : 1;
  return {static_cast<int>(image.size(0)), static_cast<int>(image.size(1)),
          CV_MAKETYPE(image.type() == DType::U8 ? CV_8U : CV_32F, channels), image.data(),
          static_cast<size_t>(image.layout().stride(0) * bytesOf(image.type()))};
}

/// Rows x columns x channels. `mat` is dense and owns its memory.
inline Tensor tensorOf(const cv::Mat &mat) {
  return {mat.depth() == CV_8U ? DType::U8 : DType::F32,
          Layout::rowMajor({mat.rows, mat.cols, mat.channels()}), mat.data,
          std::make_shared<cv::Mat>(mat)};
}

} // namespace dx
