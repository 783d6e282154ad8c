#include "runtime/yolo.h"

#include "runtime/spelling.h"

#include <cmath>

namespace dx {

/// Low, because mAP gains from every box that is right, however unsure.
static constexpr float kLeastScore = 0.01F;
static constexpr size_t kMostCandidates = 3000;
static constexpr double kOverlap = 0.65;
static constexpr size_t kMostDetections = 100;
/// No box is e^20 strides wide, but many are 20 pixels wide.
static constexpr float kLargestLogarithm = 20;

static const std::map<std::string, YoloDecoder::Form> &forms() {
  static const std::map<std::string, YoloDecoder::Form> byName = {
      {"yolov8", {true, false, false, "1 x (4 + classes) x boxes"}},
      {"yolov5", {false, true, false, "1 x boxes x (5 + classes)"}},
      {"yolox", {false, true, true, "1 x cells x (5 + classes)"}}};
  return byName;
}

std::vector<std::string> yoloTasks() { return keysOf(forms()); }

YoloDecoder::YoloDecoder(const std::string &task, const proto::Port &input,
                         const proto::Port &output)
    : task_(task), form_(choose(forms(), "task", task)), output_(output) {
  if (output.shape_size() == 3 && output.shape(0) == 1 && !hasOpenShape(output))
    fields_ = output.shape(form_.columns ? 1 : 2);
  if (classes() < 1)
    refuse(std::format("{} gives {}", task, form_.shape));
  if (form_.onGrid)
    layGrid(input, output.shape(1));
}

void YoloDecoder::refuse(const std::string &cause) const {
  throw Error(std::format("output '{}' of shape {} does not fit --task {}", output_.name(),
                          shapeText(portShape(output_)), task_),
              cause,
              "name the model's own task, and compile it with its boxes and scores in the first "
              "output, before any NMS");
}

void YoloDecoder::layGrid(const proto::Port &input, int64_t candidates) {
  Dims shape = portShape(input);
  if (shape.size() < 3)
    refuse(std::format("its grid needs an image, and the input is {}", shapeText(shape)));
  DimsRef sides = DimsRef(shape).drop_back(shape.back() <= 4 ? 1 : 0).take_back(2);
  for (int64_t stride : {8, 16, 32})
    for (int64_t y = 0; y < ceilDiv(sides[0], stride); ++y)
      for (int64_t x = 0; x < ceilDiv(sides[1], stride); ++x)
        cells_.emplace_back(x, y, stride);
  if (std::ssize(cells_) != candidates)
    refuse(std::format("{} gives {}, and strides of 8, 16 and 32 make {} cells of {} pixels", task_,
                       form_.shape, cells_.size(), shapeText(sides)));
}

Tensor YoloDecoder::rowsOf(const Tensor &output) const {
  return (form_.columns ? output.transpose({0, 2, 1}) : output)
      .cast(DType::F32)
      .reshape({output.size() / fields_, fields_});
}

void YoloDecoder::checkValues(const Tensor &output) const {
  // A model that is quantized already may round a little past the ends.
  constexpr float slack = 0.01F;
  Tensor rows = rowsOf(output);
  for (int64_t index = 0; index < rows.size(0); ++index) {
    llvm::ArrayRef row(rows.data<float>() + index * fields_, fields_);
    for (float score : row.drop_front(4))
      if (std::isnan(score) || score < -slack || score > 1 + slack)
        refuse(std::format("read as {}, it has a score of {:g}, which is not from 0 to 1",
                           form_.shape, score));
    for (float size : row.slice(2, 2))
      if (form_.onGrid ? size > kLargestLogarithm : size < -slack)
        refuse(std::format("it has a box of size {:g}; yolox takes logarithms of sizes, and the "
                           "other tasks take pixels",
                           size));
  }
}

Rect YoloDecoder::boxOf(const float *row, int64_t index) const {
  if (!form_.onGrid)
    return Rect::around(row[0], row[1], row[2], row[3]);
  auto [x, y, stride] = cells_[index];
  return Rect::around((x + row[0]) * stride, (y + row[1]) * stride,
                      std::exp(double{row[2]}) * stride, std::exp(double{row[3]}) * stride);
}

std::vector<Detection> YoloDecoder::decode(const Tensor &output) const {
  Tensor rows = rowsOf(output);
  std::vector<Detection> candidates;
  for (int64_t index = 0; index < rows.size(0); ++index) {
    const float *row = rows.data<float>() + index * fields_;
    for (int64_t label = 0; label < classes(); ++label)
      if (float score = row[firstClass() + label] * (form_.objectness ? row[4] : 1);
          score > kLeastScore)
        candidates.push_back({boxOf(row, index), label, score});
  }
  std::erase_if(candidates, [](const Detection &it) { return !std::isfinite(it.box.area()); });
  std::ranges::stable_sort(candidates, std::greater(), &Detection::score);
  candidates.resize(std::min(candidates.size(), kMostCandidates));
  return suppress(std::move(candidates), kOverlap, kMostDetections);
}

} // namespace dx
