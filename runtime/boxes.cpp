#include "runtime/boxes.h"

#include <algorithm>

namespace dx {

double sharedArea(const Rect &a, const Rect &b) {
  return std::max(0.0, std::min(a.right, b.right) - std::max(a.left, b.left)) *
         std::max(0.0, std::min(a.bottom, b.bottom) - std::max(a.top, b.top));
}

double iou(const Rect &a, const Rect &b) {
  double shared = sharedArea(a, b);
  return shared > 0 ? shared / (a.area() + b.area() - shared) : 0;
}

static double iouInClass(const Detection &a, const Detection &b) {
  return a.label == b.label ? iou(a.box, b.box) : 0;
}

std::vector<Detection> suppress(std::vector<Detection> candidates, double overlap, size_t limit) {
  std::ranges::stable_sort(candidates, std::greater(), &Detection::score);
  std::vector<Detection> kept;
  for (const Detection &candidate : candidates) {
    if (kept.size() == limit)
      break;
    auto hides = [&](const Detection &better) { return iouInClass(better, candidate) > overlap; };
    if (llvm::none_of(kept, hides))
      kept.push_back(candidate);
  }
  return kept;
}

BoxChanges changesBetween(llvm::ArrayRef<Detection> before, std::vector<Detection> after,
                          double overlap) {
  std::vector<Detection> lost;
  for (const Detection &one : before) {
    auto closeness = [&](const Detection &other) { return iouInClass(one, other); };
    auto best = std::ranges::max_element(after, {}, closeness);
    if (best != after.end() && closeness(*best) >= overlap)
      after.erase(best);
    else
      lost.push_back(one);
  }
  return {std::move(lost), std::move(after)};
}

} // namespace dx
