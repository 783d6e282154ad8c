#include "runtime/resize.h"

#include "runtime/opencv.h"

#include <nlohmann/json.hpp>
#include <opencv2/imgproc.hpp>

#include <map>
#include <numbers>

namespace dx {
namespace {

using Json = nlohmann::json;
using Resampler = std::function<cv::Mat(const cv::Mat &, cv::Size)>;

template <class T>
T choose(const std::map<std::string, T> &choices, const char *key, const std::string &value) {
  if (auto found = choices.find(value); found != choices.end())
    return found->second;
  std::string names;
  for (const auto &[name, choice] : choices)
    names += (names.empty() ? "" : ", ") + name;
  throw Error(std::format("unknown {} '{}'", key, value), "", "choose from " + names);
}

/// A filter that widens as an image shrinks, as Pillow's do. OpenCV has none of these.
struct SmoothFilter {
  double radius;
  double (*weight)(double distance);
};

double triangle(double x) { return std::max(0.0, 1 - x); }

double cubic(double x) {
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((-0.5 * x + 2.5) * x - 4) * x + 2 : 0;
}

double lanczos(double x) {
  double angle = std::numbers::pi * x;
  return x == 0 ? 1 : x < 3 ? 3 * std::sin(angle) * std::sin(angle / 3) / (angle * angle) : 0;
}

/// Resamples along columns only. Each output row is a weighted sum of whole input rows.
cv::Mat resampleRows(const cv::Mat &image, int rows, SmoothFilter filter) {
  if (rows == image.rows)
    return image;
  double ratio = static_cast<double>(image.rows) / rows;
  double spread = std::max(ratio, 1.0);
  cv::Mat real;
  image.convertTo(real, CV_32F);
  cv::Mat result(rows, image.cols, image.type());
  cv::Mat sum(1, image.cols, real.type());
  for (int row = 0; row < rows; ++row) {
    double centre = (row + 0.5) * ratio;
    int first = std::max(0, static_cast<int>(std::lround(centre - filter.radius * spread)));
    int end = std::min(image.rows, static_cast<int>(std::lround(centre + filter.radius * spread)));
    double total = 0;
    sum = cv::Scalar::all(0);
    for (int source = first; source < end; ++source) {
      double weight = filter.weight(std::abs(source + 0.5 - centre) / spread);
      cv::scaleAdd(real.row(source), weight, sum, sum);
      total += weight;
    }
    // The small offset sends halves up, as Pillow does, where OpenCV would round them to even.
    sum.convertTo(result.row(row), image.depth(), 1 / total, image.depth() == CV_8U ? 1e-4 : 0);
  }
  return result;
}

Resampler smooth(SmoothFilter filter) {
  return [filter](const cv::Mat &image, cv::Size size) {
    cv::Mat narrow =
        size.width == image.cols ? image : cv::Mat(resampleRows(image.t(), size.width, filter).t());
    return resampleRows(narrow, size.height, filter);
  };
}

Resampler opencv(int interpolation) {
  return [interpolation](const cv::Mat &image, cv::Size size) {
    cv::Mat result;
    cv::resize(image, result, size, 0, 0, interpolation);
    return result;
  };
}

cv::Mat areaOrLinear(const cv::Mat &image, cv::Size size) {
  bool shrinks = size.width < image.cols || size.height < image.rows;
  return opencv(shrinks ? cv::INTER_AREA : cv::INTER_LINEAR)(image, size);
}

Resampler chooseResampler(const std::string &mode, const Json &arguments) {
  if (mode == "pad" || (mode == "pycls" && !arguments.contains("interpolation")))
    return areaOrLinear;
  if (mode == "torchvision")
    return choose<Resampler>({{"BILINEAR", smooth({1, triangle})},
                              {"BICUBIC", smooth({2, cubic})},
                              {"LANCZOS", smooth({3, lanczos})},
                              {"NEAREST", opencv(cv::INTER_NEAREST_EXACT)}},
                             "interpolation", arguments.value("interpolation", "BILINEAR"));
  return opencv(choose<int>({{"LINEAR", cv::INTER_LINEAR},
                             {"NEAREST", cv::INTER_NEAREST},
                             {"CUBIC", cv::INTER_CUBIC},
                             {"AREA", cv::INTER_AREA},
                             {"LANCZOS4", cv::INTER_LANCZOS4}},
                            "interpolation", arguments.value("interpolation", "LINEAR")));
}

/// Which sides of the image reach the wanted size.
enum class Align : uint8_t { Both, Short, Long };

Align chooseAlignment(const std::string &mode, const Json &arguments) {
  std::string usual = choose<std::string>(
      {{"default", "both"}, {"torchvision", "short"}, {"pycls", "short"}, {"pad", "long"}}, "mode",
      mode);
  return choose<Align>({{"both", Align::Both}, {"short", Align::Short}, {"long", Align::Long}},
                       "align_side", arguments.value("align_side", usual));
}

cv::Size wantedSize(const Json &arguments) {
  cv::Size size;
  if (!arguments.contains("size"))
    size = {arguments.at("width").get<int>(), arguments.at("height").get<int>()};
  else if (const Json &given = arguments.at("size"); given.is_array())
    size = {given.at(given.size() > 1 ? 1 : 0).get<int>(), given.at(0).get<int>()};
  else
    size = {given.get<int>(), given.get<int>()};
  if (size.empty() || std::max(size.width, size.height) > 32768)
    throw Error("its width and height must be between 1 and 32768");
  return size;
}

cv::Size scaledSize(cv::Size image, cv::Size wanted, Align align) {
  if (align == Align::Both)
    return wanted;
  auto [least, most] = std::minmax({static_cast<double>(wanted.width) / image.width,
                                    static_cast<double>(wanted.height) / image.height});
  double ratio = align == Align::Short ? most : least;
  auto scaled = [&](int side) { return std::max(1, static_cast<int>(side * ratio + 1e-10)); };
  return {scaled(image.width), scaled(image.height)};
}

cv::Scalar padValue(const Json &arguments) {
  Json given = arguments.value("pad_value", Json(0));
  if (!given.is_array() || given.size() == 1)
    return cv::Scalar::all((given.is_array() ? given[0] : given).get<double>());
  cv::Scalar value;
  for (int channel = 0; channel < std::min<int64_t>(4, std::ssize(given)); ++channel)
    value[channel] = given[channel].get<double>();
  return value;
}

} // namespace

std::function<Tensor(const Tensor &)> resizeStep(const Json &arguments) {
  std::string mode = arguments.value("mode", "default");
  Align align = chooseAlignment(mode, arguments);
  Resampler resample = chooseResampler(mode, arguments);
  cv::Size wanted = wantedSize(arguments);
  cv::Scalar fill = padValue(arguments);
  bool pads = mode == "pad" && align == Align::Long;
  bool centred = choose<bool>({{"edge", true}, {"back", false}}, "pad_location",
                              arguments.value("pad_location", "edge"));
  return [=](Tensor image) {
    cv::Mat mat = matOf(image);
    cv::Size size = scaledSize(mat.size(), wanted, align);
    if (size == mat.size() && (!pads || size == wanted))
      return image;
    if (size != mat.size())
      mat = resample(mat, size);
    if (!pads)
      return tensorOf(mat);
    cv::Mat canvas(wanted, mat.type(), fill);
    cv::Size margin = centred ? (wanted - size) / 2 : cv::Size();
    mat.copyTo(canvas(cv::Rect(cv::Point(margin), size)));
    return tensorOf(canvas);
  };
}

} // namespace dx
