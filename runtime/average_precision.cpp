#include "runtime/average_precision.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace dx {

static constexpr int kRecalls = 101;

/// Removes the object that fits the detection best, if one fits well enough.
static bool claim(std::vector<LabelledBox> &unclaimed, const Detection &found, double overlap) {
  auto closeness = [&](const LabelledBox &object) {
    return object.label == found.label && !object.crowd ? iou(object.box, found.box) : 0;
  };
  auto best = std::ranges::max_element(unclaimed, {}, closeness);
  if (best == unclaimed.end() || closeness(*best) < overlap)
    return false;
  unclaimed.erase(best);
  return true;
}

/// A crowd is far larger than its members, so only the detection's own area counts.
static bool liesInCrowd(llvm::ArrayRef<LabelledBox> truth, const Detection &found, double overlap) {
  return llvm::any_of(truth, [&](const LabelledBox &object) {
    return object.crowd && object.label == found.label &&
           sharedArea(object.box, found.box) / found.box.area() >= overlap;
  });
}

void MeanAveragePrecision::add(llvm::ArrayRef<Detection> detections,
                               llvm::ArrayRef<LabelledBox> truth) {
  for (const LabelledBox &object : truth)
    classes_[object.label].objects += object.crowd ? 0 : 1;
  std::vector<std::vector<LabelledBox>> unclaimed(kThresholds, truth.vec());
  for (const Detection &found : detections) {
    Outcome outcome{found.score};
    for (int threshold = 0; threshold < kThresholds; ++threshold) {
      double overlap = (50 + 5 * threshold) / 100.0;
      outcome.hit[threshold] = claim(unclaimed[threshold], found, overlap);
      outcome.inCrowd[threshold] = !outcome.hit[threshold] && liesInCrowd(truth, found, overlap);
    }
    classes_[found.label].outcomes.push_back(outcome);
  }
}

double MeanAveragePrecision::averagePrecision(const Class &ranked, int threshold) {
  // For each recall, the best precision at that recall or beyond.
  std::array<double, kRecalls> best{};
  double hits = 0;
  double counted = 0;
  for (const Outcome &outcome : ranked.outcomes) {
    counted += outcome.inCrowd[threshold] ? 0 : 1;
    if (!outcome.hit[threshold])
      continue;
    double recall = ++hits / static_cast<double>(ranked.objects);
    for (int point = 0; point < kRecalls && point * 0.01 <= recall; ++point)
      best[point] = std::max(best[point], hits / counted);
  }
  return std::accumulate(best.begin(), best.end(), 0.0) / kRecalls;
}

double MeanAveragePrecision::percent() const {
  double sum = 0;
  int count = 0;
  for (Class ranked : llvm::make_second_range(classes_)) {
    if (ranked.objects == 0)
      continue;
    std::ranges::stable_sort(ranked.outcomes, std::greater(), &Outcome::score);
    for (int threshold = 0; threshold < kThresholds; ++threshold, ++count)
      sum += averagePrecision(ranked, threshold);
  }
  return count == 0 ? NAN : 100 * sum / count;
}

} // namespace dx
