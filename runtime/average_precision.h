// COCO's measure of a detector.
#pragma once

#include "runtime/boxes.h"

#include <bitset>
#include <map>

namespace dx {

/// Precision at 101 recalls, averaged over them, over IoUs of 0.50, 0.55 ... 0.95, and over the
/// classes that have objects.
class MeanAveragePrecision {
public:
  /// Adds one photo, with its detections best first. Equal scores rank in the order of adding.
  void add(llvm::ArrayRef<Detection> detections, llvm::ArrayRef<LabelledBox> truth);
  /// Not a number if there were no objects.
  double percent() const;

private:
  static constexpr int kThresholds = 10;

  /// What became of a detection at each threshold.
  struct Outcome {
    float score;
    std::bitset<kThresholds> hit;
    std::bitset<kThresholds> inCrowd;
  };
  struct Class {
    int64_t objects = 0;
    std::vector<Outcome> outcomes;
  };

  static double averagePrecision(const Class &ranked, int threshold);

  std::map<int64_t, Class> classes_;
};

} // namespace dx
