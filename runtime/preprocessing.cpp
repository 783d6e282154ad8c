#include "runtime/preprocessing.h"

#include "runtime/opencv.h"
#include "runtime/resize.h"

#include "llvm/ADT/StringExtras.h"

#include <nlohmann/json.hpp>
#include <opencv2/core/utils/logger.hpp>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include <map>

namespace dx {
namespace {

using Json = nlohmann::json;
using Transform = std::function<Tensor(const Tensor &)>;

Transform convertColor(const Json &arguments) {
  static const std::map<std::string, int> codes = {
      {"BGR2RGB", cv::COLOR_BGR2RGB},     {"RGB2BGR", cv::COLOR_RGB2BGR},
      {"BGR2GRAY", cv::COLOR_BGR2GRAY},   {"RGB2GRAY", cv::COLOR_RGB2GRAY},
      {"BGR2YCrCb", cv::COLOR_BGR2YCrCb}, {"RGB2YCrCb", cv::COLOR_RGB2YCrCb},
      {"BGR2YUV", cv::COLOR_BGR2YUV},     {"RGB2YUV", cv::COLOR_RGB2YUV},
      {"BGR2HSV", cv::COLOR_BGR2HSV},     {"RGB2HSV", cv::COLOR_RGB2HSV},
      {"BGR2LAB", cv::COLOR_BGR2Lab},     {"RGB2LAB", cv::COLOR_RGB2Lab}};
  std::string form = arguments.at("form");
  if (!codes.contains(form))
    throw Error(std::format("unknown form '{}'", form), "",
                "use BGR2RGB, RGB2BGR, or BGR2 or RGB2 with GRAY, YCrCb, YUV, HSV or LAB");
  return [code = codes.at(form)](Tensor image) {
    cv::Mat result;
    cv::cvtColor(matOf(image), result, code);
    return tensorOf(result);
  };
}

Transform centerCrop(const Json &arguments) {
  Dims size = {arguments.at("height").get<int>(), arguments.at("width").get<int>()};
  return [size](Tensor image) {
    for (size_t axis : {0, 1}) {
      if (image.rank() < 2 || size[axis] < 1 || size[axis] > image.size(axis))
        throw Error(std::format("it cannot take {} from an image of {}", shapeText(size),
                                shapeText(image.shape())),
                    "", "resize the image first");
      // Halves round to even.
      int64_t offset = std::lrint(static_cast<double>(image.size(axis) - size[axis]) / 2);
      image = image.slice(axis, offset, size[axis]);
    }
    return image;
  };
}

size_t checkedAxis(int64_t axis, size_t rank) {
  if (axis < -static_cast<int64_t>(rank) || std::cmp_greater_equal(axis, rank))
    throw Error(std::format("axis {} is not one of {}", axis, rank));
  return axis < 0 ? axis + rank : axis;
}

Transform transpose(const Json &arguments) {
  std::vector<int64_t> order = arguments.at("axis");
  return [order](const Tensor &image) {
    if (!std::ranges::is_permutation(order, identityOrder(image.rank())))
      throw Error(
          std::format("its axes are not an order of those of {}", shapeText(image.shape())));
    return image.transpose(order);
  };
}

Transform expandDim(const Json &arguments) {
  return [axis = arguments.at("axis").get<int64_t>()](const Tensor &image) {
    Dims shape = image.shape();
    shape.insert(shape.begin() + checkedAxis(axis, shape.size() + 1), 1);
    return image.reshape(shape);
  };
}

Transform squeeze(const Json &arguments) {
  return [axis = arguments.at("axis").get<int64_t>()](const Tensor &image) {
    Dims shape = image.shape();
    auto *unit = shape.begin() + checkedAxis(axis, shape.size());
    if (*unit != 1)
      throw Error(std::format("axis {} of {} is not of size 1", axis, shapeText(shape)));
    shape.erase(unit);
    return image.reshape(shape);
  };
}

Transform slice(const Json &arguments) {
  return [channel = arguments.at("channel").get<int64_t>()](const Tensor &image) {
    if (image.rank() == 0 || channel < 0 || channel >= image.channels())
      throw Error(std::format("{} has no channel {}", shapeText(image.shape()), channel));
    return image.slice(image.rank() - 1, channel, 1).reshape(DimsRef(image.shape()).drop_back());
  };
}

Transform changeType(const Json &arguments) {
  static const std::map<std::string, DType> types = {
      {"uint8", DType::U8},  {"int8", DType::I8},     {"int16", DType::I16},  {"int32", DType::I32},
      {"int64", DType::I64}, {"float32", DType::F32}, {"float64", DType::F32}};
  std::string name = arguments.at("t");
  if (!types.contains(name))
    throw Error(std::format("unknown type '{}'", name), "", "name a NumPy type, such as float32");
  return [type = types.at(name)](const Tensor &image) { return image.cast(type); };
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
Transform byX(const Json &arguments) {
  return arithmetic<Operation>(arguments.at("x"));
}

Transform normalize(const Json &arguments) {
  return [subtract = arithmetic<std::minus<float>>(arguments.at("mean")),
          divide = arithmetic<std::divides<float>>(arguments.at("std"))](const Tensor &image) {
    return divide(subtract(image));
  };
}

struct StepKind {
  Transform (*make)(const Json &);
  std::vector<std::string> arguments;
};

const std::map<std::string, StepKind> &stepKinds() {
  static const std::map<std::string, StepKind> kinds = {
      {"add", {byX<std::plus<float>>, {"x"}}},
      {"centercrop", {centerCrop, {"width", "height"}}},
      {"convertColor", {convertColor, {"form"}}},
      {"div", {byX<std::divides<float>>, {"x"}}},
      {"dtype", {changeType, {"t"}}},
      {"expandDim", {expandDim, {"axis"}}},
      {"mul", {byX<std::multiplies<float>>, {"x"}}},
      {"normalize", {normalize, {"mean", "std"}}},
      // DX-COM's files may have the last two, which it does not use either.
      {"resize",
       {resizeStep,
        {"width", "height", "size", "mode", "interpolation", "align_side", "pad_location",
         "pad_value", "backend", "scale_method"}}},
      {"slice", {slice, {"channel"}}},
      {"squeeze", {squeeze, {"axis"}}},
      {"subtract", {byX<std::minus<float>>, {"x"}}},
      {"transpose", {transpose, {"axis"}}}};
  return kinds;
}

/// Passing over a misspelt argument would change every image.
Transform makeStep(const StepKind &kind, const Json &arguments) {
  for (const auto &entry : arguments.get<Json::object_t>())
    if (!llvm::is_contained(kind.arguments, entry.first))
      throw Error(std::format("unknown argument '{}'", entry.first), "",
                  "choose from " + llvm::join(kind.arguments, ", "));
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
  Json list = Json::parse(steps, nullptr, /*allow_exceptions=*/false);
  auto isStep = [](const Json &step) { return step.is_object() && step.size() == 1; };
  if (!list.is_array() || !llvm::all_of(list, isStep))
    throw Error("'preprocessings' is not a list of steps", "",
                R"(give each step an object of its own, such as {"div": {"x": 255}})");
  for (const Json &step : list) {
    const std::string &name = step.begin().key();
    auto kind = stepKinds().find(name);
    if (kind == stepKinds().end())
      throw Error(std::format("unknown preprocessing step '{}'", name), "",
                  "see docs/config.md for the steps");
    steps_.push_back({name, inStep(name, [&] { return makeStep(kind->second, step.front()); })});
  }
}

Tensor Preprocessing::run(Tensor image) const {
  for (const Step &step : steps_)
    image = inStep(step.name, [&] { return step.run(image); });
  return image;
}

} // namespace dx
