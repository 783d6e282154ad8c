// From the output of a YOLO detector to boxes.
#pragma once

#include "runtime/boxes.h"
#include "runtime/ports.h"

namespace dx {

/// The names of the forms of output that can be read, such as "yolov8".
std::vector<std::string> yoloTasks();

class YoloDecoder {
public:
  /// Throws unless the output has the task's shape, for a model with this input.
  YoloDecoder(const std::string &task, const proto::Port &input, const proto::Port &output);

  int64_t classes() const { return fields_ - firstClass(); }

  /// Throws if a float model's output cannot be the task's, which its shape alone may not show.
  void checkValues(const Tensor &output) const;
  /// In the input's pixels, best first, after suppression.
  std::vector<Detection> decode(const Tensor &output) const;

  struct Form {
    /// Whether a candidate is a column, and not a row.
    bool columns;
    /// Whether a score for all classes comes before theirs.
    bool objectness;
    /// Whether a box counts from its cell, in strides, with the logarithms of its sizes.
    bool onGrid;
    const char *shape;
  };

private:
  struct Cell {
    double x;
    double y;
    double stride;
  };

  int64_t firstClass() const { return form_.objectness ? 5 : 4; }
  [[noreturn]] void refuse(const std::string &cause) const;
  void layGrid(const proto::Port &input, int64_t candidates);
  /// Dense, with a row for each candidate.
  Tensor rowsOf(const Tensor &output) const;
  Rect boxOf(const float *row, int64_t index) const;

  std::string task_;
  Form form_;
  proto::Port output_;
  int64_t fields_ = 0;
  std::vector<Cell> cells_;
};

} // namespace dx
