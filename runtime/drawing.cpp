#include "runtime/drawing.h"

#include "runtime/opencv.h"

#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

namespace dx {
namespace {

/// Draws in lines and letters that grow with the photo.
class Canvas {
public:
  explicit Canvas(cv::Mat image)
      : image_(std::move(image)), unit_(std::max(1, std::max(image_.cols, image_.rows) / 640)) {}

  void outline(llvm::ArrayRef<Detection> detections, const cv::Scalar &colour, int width) {
    for (const auto &[box, label, score] : detections)
      cv::rectangle(image_, inside(box.left, box.top), inside(box.right, box.bottom), colour,
                    width * unit_);
  }

  /// Above the boxes or below them, so that a box that changed its class shows both.
  void caption(llvm::ArrayRef<Detection> detections, const cv::Scalar &colour, const char *word,
               bool above) {
    double scale = 0.4 * unit_;
    for (const auto &[box, label, score] : llvm::reverse(detections)) {
      std::string text = std::format("{} {}: {:.2f}", word, label, score);
      cv::Size size = cv::getTextSize(text, cv::FONT_HERSHEY_SIMPLEX, scale, unit_, nullptr) +
                      cv::Size(2 * unit_, 4 * unit_);
      cv::Point corner = inside(box.left, above ? box.top - size.height : box.bottom, size);
      cv::rectangle(image_, cv::Rect(corner, size), colour, cv::FILLED);
      cv::putText(image_, text, corner + cv::Point(unit_, size.height - 3 * unit_),
                  cv::FONT_HERSHEY_SIMPLEX, scale, cv::Scalar(), unit_, cv::LINE_AA);
    }
  }

  std::string jpeg() const {
    std::vector<uchar> bytes;
    // Thin lines would lose their colour at the usual half resolution.
    if (!cv::imencode(".jpg", image_, bytes,
                      {cv::IMWRITE_JPEG_SAMPLING_FACTOR, cv::IMWRITE_JPEG_SAMPLING_FACTOR_444}))
      throw Error("cannot encode the drawing as JPEG");
    return {bytes.begin(), bytes.end()};
  }

private:
  /// The nearest point that has this much of the image after it.
  cv::Point inside(double x, double y, cv::Size room = {1, 1}) const {
    return {cvRound(std::max(0.0, std::min<double>(x, image_.cols - room.width))),
            cvRound(std::max(0.0, std::min<double>(y, image_.rows - room.height)))};
  }

  cv::Mat image_;
  int unit_;
};

} // namespace

std::string drawDetections(const Tensor &photo, llvm::ArrayRef<Detection> real,
                           llvm::ArrayRef<Detection> integer, const BoxChanges &changes) {
  const cv::Scalar green(0, 255, 0);
  const cv::Scalar magenta(255, 0, 255);
  Tensor pixels = photo.clone();
  Canvas canvas(matOf(pixels));
  canvas.outline(real, green, 2);
  canvas.outline(integer, magenta, 1);
  canvas.caption(changes.lost, green, "lost", true);
  canvas.caption(changes.gained, magenta, "gained", false);
  return canvas.jpeg();
}

} // namespace dx
