#include "runtime/preprocessing.h"

#include "runtime/opencv.h"
#include "runtime/resize.h"
#include "runtime/spelling.h"

#include <nlohmann/json.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <map>

namespace dx {
namespace {

using Json = nlohmann::json;
using Transform = std::function<Tensor(const Tensor &)>;
using Step = PreprocessingStep;

/// A step that only moves values, or scales and shifts them.
Step linear(const Transform &run) {
  return {run, [run](PixelRange &range) {
            range = {run(range.black), run(range.white)};
            return true;
          }};
}

Step convertColor(const Json &arguments) {
  static const std::map<std::string, int> codes = {
      {"BGR2RGB", cv::COLOR_BGR2RGB},     {"RGB2BGR", cv::COLOR_RGB2BGR},
      {"BGR2GRAY", cv::COLOR_BGR2GRAY},   {"RGB2GRAY", cv::COLOR_RGB2GRAY},
      {"BGR2YCrCb", cv::COLOR_BGR2YCrCb}, {"RGB2YCrCb", cv::COLOR_RGB2YCrCb},
      {"BGR2YUV", cv::COLOR_BGR2YUV},     {"RGB2YUV", cv::COLOR_RGB2YUV},
      {"BGR2HSV", cv::COLOR_BGR2HSV},     {"RGB2HSV", cv::COLOR_RGB2HSV},
      {"BGR2LAB", cv::COLOR_BGR2Lab},     {"RGB2LAB", cv::COLOR_RGB2Lab}};
  int code = choose(codes, "form", arguments.at("form"));
  Transform run = [code](Tensor image) {
    cv::Mat result;
    cv::cvtColor(matOf(image), result, code);
    return tensorOf(result);
  };
  if (code == cv::COLOR_BGR2RGB)
    return linear(run);
  return {run, [run](PixelRange &range) {
            Dims shape = run(range.black).shape();
            if (range.isBytes()) {
              range = PixelRange::ofBytes(shape);
              return true;
            }
            // Grey is a mean of the channels, so it has their range if they share one.
            std::optional<PixelScale> before = range.scale();
            range = {range.black.slice(Box::whole(shape)), range.white.slice(Box::whole(shape))};
            return shape.back() == 1 && before && before->scale.size() == 1;
          }};
}

/// `round` turns half of the margin into the offset.
Step centerCrop(const Json &arguments, double (*round)(double)) {
  Dims size = {arguments.at("height").get<int>(), arguments.at("width").get<int>()};
  if (std::min(size[0], size[1]) < 1 || std::max(size[0], size[1]) > kLargestSide)
    throw Error(std::format("its width and height must be between 1 and {}", kLargestSide));
  auto offset = [size, round](size_t axis, int64_t side) {
    return static_cast<int64_t>(round(static_cast<double>(side - size[axis]) / 2));
  };
  auto run = [size, offset](Tensor image) {
    for (size_t axis : {0, 1}) {
      if (image.rank() < 2 || size[axis] > image.size(axis))
        throw Error(std::format("it cannot take {} from an image of {}", shapeText(size),
                                shapeText(image.shape())),
                    "", "resize the image first");
      image = image.slice(axis, offset(axis, image.size(axis)), size[axis]);
    }
    return image;
  };
  auto place = [size, offset](PhotoPlacement &placement) {
    auto [width, height] = placement.size();
    placement.reframe({size[1], size[0]}, -offset(1, width), -offset(0, height));
  };
  return {run, [size](PixelRange &range) { return range.resize(size[0], size[1]); }, place};
}

size_t checkedAxis(int64_t axis, size_t rank) {
  if (axis < -static_cast<int64_t>(rank) || std::cmp_greater_equal(axis, rank))
    throw Error(std::format("axis {} is not one of {}", axis, rank));
  return axis < 0 ? axis + rank : axis;
}

Step transpose(const Json &arguments) {
  std::vector<int64_t> order = arguments.at("axis");
  return linear([order](Tensor image) {
    // Configs differ on whether a grey image has an axis for its one channel.
    if (image.rank() == order.size() + 1 && image.channels() == 1)
      image = image.reshape(DimsRef(image.shape()).drop_back());
    if (!std::ranges::is_permutation(order, identityOrder(image.rank())))
      throw Error(
          std::format("its axes are not an order of those of {}", shapeText(image.shape())));
    return image.transpose(order);
  });
}

Step expandDim(const Json &arguments) {
  return linear([axis = arguments.at("axis").get<int64_t>()](const Tensor &image) {
    Dims shape = image.shape();
    shape.insert(shape.begin() + checkedAxis(axis, shape.size() + 1), 1);
    return image.reshape(shape);
  });
}

Step squeeze(const Json &arguments) {
  return linear([axis = arguments.at("axis").get<int64_t>()](const Tensor &image) {
    Dims shape = image.shape();
    auto *unit = shape.begin() + checkedAxis(axis, shape.size());
    if (*unit != 1)
      throw Error(std::format("axis {} of {} is not of size 1", axis, shapeText(shape)));
    shape.erase(unit);
    return image.reshape(shape);
  });
}

Step slice(const Json &arguments) {
  return linear([channel = arguments.at("channel").get<int64_t>()](const Tensor &image) {
    if (image.rank() == 0 || channel < 0 || channel >= image.channels())
      throw Error(std::format("{} has no channel {}", shapeText(image.shape()), channel));
    return image.slice(image.rank() - 1, channel, 1).reshape(DimsRef(image.shape()).drop_back());
  });
}

Step changeType(const Json &arguments) {
  static const std::map<std::string, DType> types = {
      {"uint8", DType::U8},    {"int8", DType::I8},   {"int16", DType::I16},
      {"int32", DType::I32},   {"int64", DType::I64}, {"float32", DType::F32},
      {"float64", DType::F32}, {"float", DType::F32}};
  DType type = choose(types, "type", arguments.at("t"));
  Step step = linear([type](const Tensor &image) { return image.cast(type); });
  if (type != DType::F32)
    step.follow = [type, cast = step.follow](PixelRange &range) {
      std::optional<PixelScale> before = range.scale();
      return type != DType::I8 && before && before->scale == std::vector{1.0} &&
             before->bias == std::vector{0.0} && cast(range);
    };
  return step;
}

/// The axis that a list of `count` values runs along: the last if it fits, or else the first to.
size_t channelAxis(const Tensor &image, int64_t count) {
  Dims shape = image.shape();
  if (count == 1 || image.channels() == count)
    return shape.size() - 1;
  if (!llvm::is_contained(shape, count))
    throw Error(std::format("it has {} values, which fits no axis of {}", count, shapeText(shape)));
  return llvm::find(shape, count) - shape.begin();
}

/// Applies `operation` to each value and its channel's operand, in float32.
template <class Operation>
Transform arithmetic(const Json &given) {
  auto operands =
      given.is_array() ? given.get<std::vector<float>>() : std::vector{given.get<float>()};
  if (operands.empty())
    throw Error("its list of values is empty");
  if (std::is_same_v<Operation, std::divides<float>> && llvm::is_contained(operands, 0.0F))
    throw Error("it divides by zero");
  return [operands](const Tensor &image) {
    int64_t count = std::ssize(operands);
    int64_t inner = product(DimsRef(image.shape()).drop_front(channelAxis(image, count) + 1));
    std::vector<float> pattern(std::min(image.size(), roundUp(256, inner * count)));
    for (auto [i, operand] : llvm::enumerate(pattern))
      operand = operands[i / inner % count];
    Tensor source = image.cast(DType::F32);
    Tensor result(DType::F32, image.shape());
    for (int64_t first = 0; first < source.size(); first += std::ssize(pattern)) {
      const float *from = source.data<float>() + first;
      std::transform(from, from + std::min(std::ssize(pattern), source.size() - first),
                     pattern.begin(), result.data<float>() + first, Operation());
    }
    return result;
  };
}

template <class Operation>
Step byX(const Json &arguments) {
  return linear(arithmetic<Operation>(arguments.at("x")));
}

Step normalize(const Json &arguments) {
  return linear([subtract = arithmetic<std::minus<float>>(arguments.at("mean")),
                 divide = arithmetic<std::divides<float>>(arguments.at("std"))](
                    const Tensor &image) { return divide(subtract(image)); });
}

struct StepKind {
  std::function<Step(const Json &)> make;
  std::vector<std::string> arguments;
};

StepKind resizing(const char *mode) {
  return {[mode](const Json &arguments) { return resizeStep(arguments, mode); },
          {"width", "height", "size", "mode", "interpolation", "align_side", "pad_location",
           "pad_value", "scale", "backend", "scale_method"}};
}

StepKind cropping(double (*round)(double)) {
  return {[round](const Json &arguments) { return centerCrop(arguments, round); },
          {"width", "height"}};
}

/// Back to BGR, if the image is `rgb`.
StepKind toBgr(bool rgb) {
  return {[rgb](const Json &) {
    return rgb ? convertColor({{"form", "RGB2BGR"}}) : linear(std::identity());
  }};
}

StepKind kindOf(const std::string &name, bool rgb) {
  return choose<StepKind>(
      {{"add", {byX<std::plus<float>>, {"x"}}},
       {"centercrop", cropping([](double offset) { return std::nearbyint(offset); })},
       {"centercrop2", cropping([](double offset) { return std::floor(offset); })},
       {"convertColor", {convertColor, {"form"}}},
       {"div", {byX<std::divides<float>>, {"x"}}},
       {"dtype", {changeType, {"t"}}},
       {"expandDim", {expandDim, {"axis"}}},
       {"mul", {byX<std::multiplies<float>>, {"x"}}},
       {"normalize", {normalize, {"mean", "std"}}},
       {"pil_2_cv", toBgr(rgb)},
       {"resize", resizing("default")},
       {"resize2", resizing("mlcommons")},
       {"resize3", resizing("scale")},
       {"resize_tv", resizing("torchvision")},
       {"slice", {slice, {"channel"}}},
       {"squeeze", {squeeze, {"axis"}}},
       {"subtract", {byX<std::minus<float>>, {"x"}}},
       {"transpose", {transpose, {"axis"}}}},
      "preprocessing step", name);
}

/// Passing over a misspelt argument would change every image.
Step makeStep(const StepKind &kind, const Json &arguments) {
  for (const auto &entry : arguments.get<Json::object_t>())
    if (!llvm::is_contained(kind.arguments, entry.first))
      throw Error(
          std::format("unknown argument '{}'", entry.first), "",
          suggestion(entry.first, kind.arguments, kind.arguments.empty() ? "give none" : ""));
  return kind.make(arguments);
}

/// Runs `body`, and says its libraries' errors of the step.
template <class Body>
auto inStep(const std::string &name, Body body) {
  return concerning(std::format("preprocessing step '{}'", name), [&] {
    try {
      return body();
    } catch (const Json::exception &error) {
      throw Error("its arguments are wrong", std::strchr(error.what(), ' ') + 1,
                  "see docs/config.md for what it takes");
    } catch (const cv::Exception &error) {
      throw Error("OpenCV refuses it", error.err);
    }
  });
}

} // namespace

Tensor readImage(const Path &path) {
  cv::utils::logging::setLogLevel(cv::utils::logging::LOG_LEVEL_SILENT);
  auto file = readFile(path, "image");
  cv::Mat image;
  std::string cause = "it is cut short, or is not an image";
  try {
    if (file->getBufferSize() > 0)
      image = cv::imdecode({reinterpret_cast<const uchar *>(file->getBufferStart()),
                            static_cast<int>(file->getBufferSize())},
                           cv::IMREAD_COLOR);
  } catch (const cv::Exception &error) {
    cause = error.err;
  }
  if (image.empty())
    throw Error("cannot decode the image", cause, "replace or remove the file");
  return tensorOf(image);
}

Preprocessing::Preprocessing(const std::string &steps) {
  // OpenCV would start a thread on each processor, whatever the limit.
  static std::once_flag limited;
  std::call_once(limited, cv::setNumThreads, 0);
  Json list = Json::parse(steps, nullptr, /*allow_exceptions=*/false);
  auto isStep = [](const Json &step) { return step.is_object() && step.size() == 1; };
  if (!list.is_array() || !llvm::all_of(list, isStep))
    throw Error("'preprocessings' is not a list of steps", "",
                R"(give each step an object of its own, such as {"div": {"x": 255}})");
  bool rgb = false;
  for (const Json &step : list) {
    const std::string &name = step.begin().key();
    Json arguments = step.front().is_null() ? Json::object() : step.front();
    StepKind kind = kindOf(name, rgb);
    steps_.emplace_back(name, inStep(name, [&] { return makeStep(kind, arguments); }));
    if (name == "convertColor" || name == "pil_2_cv")
      rgb = !rgb && llvm::is_contained({"BGR2RGB", "RGB2BGR"}, arguments.value("form", ""));
  }
}

Tensor Preprocessing::run(Tensor image) const {
  // OpenCV keeps this switch for each thread.
  cv::ipp::setUseIPP(cv::useOptimized());
  for (const auto &[name, step] : steps_)
    image = inStep(name, [&] { return step.run(image); });
  return image;
}

std::optional<PixelScale> Preprocessing::pixelScale() const {
  // Any size will do that cannot be taken for a number of channels.
  PixelRange range = PixelRange::ofBytes({8, 8, 3});
  try {
    for (const auto &[name, step] : steps_)
      if (!inStep(name, [&] { return step.follow(range); }))
        return std::nullopt;
  } catch (const Error &) {
    // Steps that do not fit together are reported when they meet an image.
    return std::nullopt;
  }
  return range.scale();
}

PhotoPlacement Preprocessing::place(ImageSize photo) const {
  PhotoPlacement placement(photo);
  for (const auto &[name, step] : steps_)
    if (step.place)
      step.place(placement);
  return placement;
}

std::vector<std::string> Preprocessing::ignored() const {
  std::vector<std::string> names;
  for (const auto &[name, step] : steps_)
    for (const std::string &argument : step.ignored)
      names.push_back(std::format("{}.{}", name, argument));
  return names;
}

PortableImages::PortableImages() : wasOptimized_(cv::useOptimized()) { cv::setUseOptimized(false); }

PortableImages::~PortableImages() { cv::setUseOptimized(wasOptimized_); }

} // namespace dx
