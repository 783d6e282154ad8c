// Compares the boxes of a compiled detector with the float model's, and with labels.
#pragma once

#include "driver/validate.h"
#include "runtime/average_precision.h"
#include "runtime/box_labels.h"
#include "runtime/yolo.h"

namespace dx {

class DetectionCheck {
public:
  /// In the photo's pixels, or for an array in the input's.
  struct Found {
    std::vector<Detection> real;
    std::vector<Detection> integer;
    std::vector<LabelledBox> truth;
  };

  /// Throws if the program, the samples or the labels do not fit the options. All must outlive it.
  DetectionCheck(const ValidateOptions &options, const proto::Program &program,
                 const SampleFiles &samples);

  /// From the first output of the float model and of the simulator. Threads may ask at once.
  Found find(int64_t sample, const Tensor &real, const Tensor &integer) const;
  /// Samples come in order. `sqnrDb` ranks those with equally many changed boxes.
  void add(int64_t sample, Found found, double sqnrDb);
  /// Fills in the result, and writes the drawings.
  void finish(ValidateResult &result);

private:
  struct Drawing {
    int64_t sample;
    BoxChanges changes;
    double sqnrDb;
    Found found;
  };

  const Path &photoOf(int64_t sample) const;
  void checkDrawFolder() const;
  std::vector<Path> drawingPaths() const;
  void draw(ValidateResult &result);

  const ValidateOptions &options_;
  const proto::Program &program_;
  const SampleFiles &samples_;
  YoloDecoder decoder_;
  std::optional<BoxLabels> labels_;

  MeanAveragePrecision realScore_;
  MeanAveragePrecision integerScore_;
  ValidateResult::Boxes boxes_;
  std::vector<Drawing> drawings_;
};

} // namespace dx
