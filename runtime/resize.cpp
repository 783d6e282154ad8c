#include "runtime/resize.h"

#include "runtime/opencv.h"
#include "runtime/spelling.h"

#include <nlohmann/json.hpp>
#include <opencv2/imgproc.hpp>

#include <map>
#include <numbers>

namespace dx {
namespace {

using Json = nlohmann::json;
using Resampler = std::function<cv::Mat(const cv::Mat &, cv::Size)>;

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

/// The input rows behind one output row.
struct Taps {
  int first;
  /// Their sum is 1.
  std::vector<double> weights;
};

Taps tapsFor(int row, int rows, int inputRows, SmoothFilter filter) {
  double ratio = static_cast<double>(inputRows) / rows;
  double spread = std::max(ratio, 1.0);
  double centre = (row + 0.5) * ratio;
  Taps taps{std::max(0, static_cast<int>(std::lround(centre - filter.radius * spread)))};
  int end = std::min(inputRows, static_cast<int>(std::lround(centre + filter.radius * spread)));
  for (int source = taps.first; source < end; ++source)
    taps.weights.push_back(filter.weight(std::abs(source + 0.5 - centre) / spread));
  double total = std::accumulate(taps.weights.begin(), taps.weights.end(), 0.0);
  for (double &weight : taps.weights)
    weight /= total;
  return taps;
}

/// Bytes are summed in fixed point with as many bits as Pillow's, so that they round as there.
template <class T>
void blendRows(const cv::Mat &image, const Taps &taps, T *result) {
  constexpr bool fixed = std::is_integral_v<T>;
  constexpr int bits = 22;
  using Sum = std::conditional_t<fixed, int32_t, float>;
  std::vector<Sum> sums(image.cols * image.channels(), fixed ? 1 << (bits - 1) : 0);
  for (auto [tap, weight] : llvm::enumerate(taps.weights)) {
    auto factor = static_cast<Sum>(fixed ? std::round(weight * (1 << bits)) : weight);
    std::transform(sums.begin(), sums.end(), image.ptr<T>(taps.first + tap), sums.begin(),
                   [factor](Sum sum, T value) { return sum + factor * value; });
  }
  if constexpr (fixed)
    llvm::transform(sums, result, [](Sum sum) { return std::clamp(sum >> bits, 0, 255); });
  else
    llvm::copy(sums, result);
}

/// Resamples along columns only. Each output row is a weighted sum of whole input rows.
cv::Mat resampleRows(const cv::Mat &image, int rows, SmoothFilter filter) {
  if (rows == image.rows)
    return image;
  cv::Mat result(rows, image.cols, image.type());
  for (int row = 0; row < rows; ++row) {
    Taps taps = tapsFor(row, rows, image.rows, filter);
    if (image.depth() == CV_8U)
      blendRows(image, taps, result.ptr<uint8_t>(row));
    else
      blendRows(image, taps, result.ptr<float>(row));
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
  std::string usual = choose<std::string>({{"default", "both"},
                                           {"torchvision", "short"},
                                           {"pycls", "short"},
                                           {"mlcommons", "short"},
                                           {"scale", "short"},
                                           {"pad", "long"}},
                                          "mode", mode);
  return choose<Align>({{"both", Align::Both}, {"short", Align::Short}, {"long", Align::Long}},
                       "align_side", arguments.value("align_side", usual));
}

bool takesScale(const std::string &mode) { return mode == "mlcommons" || mode == "scale"; }

/// The share of each side that a crop to the given size is meant to keep, in percent.
double cropPercent(const Json &arguments) {
  double scale = arguments.at("scale");
  double percent = scale <= 1 ? 100 * scale : scale;
  if (percent < 10 || percent > 100)
    throw Error(std::format("its scale is {}", scale), "",
                "give the share of a side that the crop keeps, such as 87.5 or 0.875");
  return percent;
}

cv::Size wantedSize(const std::string &mode, const Json &arguments) {
  cv::Size size;
  if (!arguments.contains("size"))
    size = {arguments.at("width").get<int>(), arguments.at("height").get<int>()};
  else if (const Json &given = arguments.at("size"); given.is_array())
    size = {given.at(given.size() > 1 ? 1 : 0).get<int>(), given.at(0).get<int>()};
  else
    size = {given.get<int>(), given.get<int>()};
  if (size.empty() || std::max(size.width, size.height) > kLargestSide)
    throw Error(std::format("its width and height must be between 1 and {}", kLargestSide));
  if (takesScale(mode))
    for (int *side : {&size.width, &size.height})
      *side = static_cast<int>(100.0 * *side / cropPercent(arguments) + 1e-10);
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

/// One value, or one for each channel.
std::vector<double> padValues(const Json &arguments) {
  Json given = arguments.value("pad_value", Json(0));
  return given.is_array() ? given.get<std::vector<double>>() : std::vector{given.get<double>()};
}

struct Resize {
  Align align;
  Resampler resample;
  cv::Size wanted;
  bool pads;
  bool centred;
  std::vector<double> padding;
  /// Whether the filter has negative weights, so that a result may lie beyond its inputs.
  bool overshoots;

  cv::Scalar fill(int channels) const {
    if (padding.size() != 1 && std::ssize(padding) < channels)
      throw Error(
          std::format("'pad_value' has {} values for {} channels", padding.size(), channels), "",
          "give one, or one for each channel");
    cv::Scalar value;
    for (int channel = 0; channel < channels; ++channel)
      value[channel] = padding[padding.size() == 1 ? 0 : channel];
    return value;
  }

  /// Where an image of this size goes on the padding.
  cv::Point corner(cv::Size size) const { return centred ? (wanted - size) / 2 : cv::Size(); }

  Tensor run(Tensor image) const {
    cv::Mat mat = matOf(image);
    cv::Size size = scaledSize(mat.size(), wanted, align);
    if (size == mat.size() && (!pads || size == wanted))
      return image;
    if (size != mat.size())
      mat = resample(mat, size);
    if (!pads)
      return tensorOf(mat);
    cv::Mat canvas(wanted, mat.type(), fill(mat.channels()));
    mat.copyTo(canvas(cv::Rect(corner(size), size)));
    return tensorOf(canvas);
  }

  void place(PhotoPlacement &placement) const {
    auto [width, height] = placement.size();
    cv::Size size = scaledSize(cv::Size2l(width, height), wanted, align);
    placement.resize({size.width, size.height});
    if (pads)
      placement.reframe({wanted.width, wanted.height}, corner(size).x, corner(size).y);
  }

  bool follow(PixelRange &range) const {
    for (Tensor *image : {&range.black, &range.white})
      *image = tensorOf(matOf(*image).clone());
    if (!range.resize(wanted.height, wanted.width))
      return false;
    // Bytes saturate.
    if (range.isBytes())
      return true;
    int channels = static_cast<int>(range.black.channels());
    for (int channel = 0; pads && channel < channels; ++channel) {
      auto value = static_cast<float>(fill(channels)[channel]);
      auto [low, high] =
          std::minmax(range.black.data<float>()[channel], range.white.data<float>()[channel]);
      if (value < low || value > high)
        return false;
    }
    return !overshoots;
  }
};

} // namespace

PreprocessingStep resizeStep(const Json &arguments, const char *usualMode) {
  std::string mode = arguments.value("mode", usualMode);
  std::string filter = mode == "pad" ? "" : arguments.value("interpolation", "");
  Align align = chooseAlignment(mode, arguments);
  Resize resize{.align = align,
                .resample = chooseResampler(mode, arguments),
                .wanted = wantedSize(mode, arguments),
                .pads = mode == "pad" && align == Align::Long,
                .centred = choose<bool>({{"edge", true}, {"back", false}}, "pad_location",
                                        arguments.value("pad_location", "edge")),
                .padding = padValues(arguments),
                .overshoots = filter.ends_with("CUBIC") || filter.starts_with("LANCZOS")};
  PreprocessingStep step{std::bind_front(&Resize::run, resize),
                         std::bind_front(&Resize::follow, resize),
                         std::bind_front(&Resize::place, resize)};
  // DX-COM does not use the first two either.
  for (auto [name, used] : {std::pair("backend", false),
                            {"scale_method", false},
                            {"interpolation", mode != "pad"},
                            {"scale", takesScale(mode)},
                            {"pad_value", resize.pads},
                            {"pad_location", resize.pads}})
    if (!used && arguments.contains(name))
      step.ignored.emplace_back(name);
  return step;
}

} // namespace dx
