// Boxes around objects, and how they overlap.
#pragma once

#include "llvm/ADT/ArrayRef.h"

#include <vector>

namespace dx {

struct Rect {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  static Rect around(double x, double y, double width, double height) {
    return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
  }
  double area() const { return (right - left) * (bottom - top); }
  bool operator==(const Rect &) const = default;
};

double sharedArea(const Rect &a, const Rect &b);
/// Intersection over union. 0 if they do not overlap.
double iou(const Rect &a, const Rect &b);

/// What a model found.
struct Detection {
  Rect box;
  int64_t label = 0;
  float score = 0;
};

/// What a label says is there.
struct LabelledBox {
  Rect box;
  int64_t label = 0;
  /// A region with many objects, which are neither to be found nor held against a model.
  bool crowd = false;
};

/// Non-maximum suppression: at most `limit` boxes, best first, of which none has an IoU above
/// `overlap` with a better one of its class.
std::vector<Detection> suppress(std::vector<Detection> candidates, double overlap, size_t limit);

/// The boxes that one set has and another lacks.
struct BoxChanges {
  std::vector<Detection> lost;
  std::vector<Detection> gained;
};

/// Each box of `before`, in order, pairs with the nearest free one of `after` that has its class
/// and an IoU of at least `overlap`. The rest are the changes.
BoxChanges changesBetween(llvm::ArrayRef<Detection> before, std::vector<Detection> after,
                          double overlap);

} // namespace dx
