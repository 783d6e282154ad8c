// Suppression, pairing and mAP, against values worked out by hand.
#include "runtime/average_precision.h"

#include <gmock/gmock.h>

#include <cmath>

namespace dx {
namespace {

/// All are equally high, so that IoUs are ratios of lengths.
Rect span(double left, double right) { return {left, 0, right, 1}; }

std::vector<float> scoresOf(llvm::ArrayRef<Detection> detections) {
  std::vector<float> scores;
  for (const Detection &detection : detections)
    scores.push_back(detection.score);
  return scores;
}

double mapOf(llvm::ArrayRef<Detection> detections, llvm::ArrayRef<LabelledBox> truth) {
  MeanAveragePrecision score;
  score.add(detections, truth);
  return score.percent();
}

TEST(Boxes, Iou) {
  EXPECT_DOUBLE_EQ(iou({0, 0, 2, 2}, {1, 1, 3, 3}), 1.0 / 7);
  EXPECT_EQ(iou({0, 0, 1, 1}, {2, 2, 3, 3}), 0);
  EXPECT_EQ(iou({1, 1, 1, 1}, {1, 1, 1, 1}), 0);
}

TEST(Boxes, OnlyAKeptBoxOfTheSameClassSuppresses) {
  // Neighbours have an IoU of 8/12, and the outer two of 6/14.
  std::vector<Detection> boxes = {
      {span(4, 14), 0, 7}, {span(0, 10), 0, 9}, {span(2, 12), 0, 8}, {span(0, 10), 1, 6}};
  EXPECT_THAT(scoresOf(suppress(boxes, 0.65, 100)), testing::ElementsAre(9, 7, 6));
  EXPECT_THAT(scoresOf(suppress(boxes, 0.7, 100)), testing::ElementsAre(9, 8, 7, 6));
  EXPECT_THAT(scoresOf(suppress(boxes, 0.65, 2)), testing::ElementsAre(9, 7));
}

TEST(Boxes, EachPairsOnce) {
  BoxChanges changes =
      changesBetween({{span(0, 10), 0, 9}, {span(0, 10), 0, 8}},
                     {{span(0, 10), 1, 7}, {span(0, 4), 0, 6}, {span(0, 5), 0, 5}}, 0.5);
  EXPECT_THAT(scoresOf(changes.lost), testing::ElementsAre(8));
  EXPECT_THAT(scoresOf(changes.gained), testing::ElementsAre(7, 6));
}

TEST(Map, CountsTheThresholdsThatAnIouReaches) {
  // 0.50, 0.55, 0.60, 0.65 and 0.70.
  EXPECT_DOUBLE_EQ(mapOf({{span(0, 7), 0, 1}}, {{span(0, 10)}}), 50);
}

TEST(Map, ADuplicateBetweenTwoHits) {
  // Precision is 1 at the 51 recalls up to a half, and 2/3 at the other 50.
  EXPECT_NEAR(mapOf({{span(0, 1), 0, 9}, {span(0, 1), 0, 8}, {span(2, 3), 0, 7}},
                    {{span(0, 1)}, {span(2, 3)}}),
              100 * (51 + 50 * 2.0 / 3) / 101, 1e-9);
}

TEST(Map, RanksAcrossPhotosAndTakesTheBestLaterPrecision) {
  MeanAveragePrecision score;
  score.add({{span(0, 1), 0, 8}, {span(2, 3), 0, 7}}, {{span(0, 1)}, {span(2, 3)}});
  score.add({{span(0, 1), 0, 9}}, {});
  // A miss and two hits: the last precision, 2/3, serves every recall.
  EXPECT_NEAR(score.percent(), 100 * 2.0 / 3, 1e-9);
}

TEST(Map, AveragesTheClassesThatHaveObjects) {
  EXPECT_DOUBLE_EQ(
      mapOf({{span(2, 3), 2, 9}, {span(0, 1), 0, 8}}, {{span(0, 1), 0}, {span(2, 3), 1}}), 50);
  EXPECT_TRUE(std::isnan(mapOf({{span(0, 1), 0, 1}}, {})));
}

TEST(Map, ACrowdExcusesAnyNumberOfBoxesOfItsClass) {
  std::vector<Detection> found = {{span(10, 11), 0, 9}, {span(12, 13), 0, 8}, {span(0, 1), 0, 7}};
  EXPECT_DOUBLE_EQ(mapOf(found, {{span(0, 1)}, {span(10, 90), 0, true}}), 100);
  EXPECT_NEAR(mapOf(found, {{span(0, 1)}, {span(10, 90), 1, true}}), 100.0 / 3, 1e-9);
  // An object within a crowd is still to be found.
  EXPECT_DOUBLE_EQ(mapOf({{span(0, 1), 0, 1}}, {{span(0, 90), 0, true}, {span(0, 1)}}), 100);
}

} // namespace
} // namespace dx
