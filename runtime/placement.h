// Follows a photo through resizing, padding and cropping, so that boxes can be taken back to it.
#pragma once

#include "runtime/boxes.h"

namespace dx {

struct ImageSize {
  int64_t width = 0;
  int64_t height = 0;

  bool operator==(const ImageSize &) const = default;
};

/// Where a photo lies in an image that was made from it.
class PhotoPlacement {
public:
  explicit PhotoPlacement(ImageSize photo) : x_{photo.width}, y_{photo.height} {}

  ImageSize size() const { return {x_.size, y_.size}; }

  void resize(ImageSize size) {
    x_.resize(size.width);
    y_.resize(size.height);
  }
  /// Puts the image's corner at this point of one of another size. A crop has it outside.
  void reframe(ImageSize size, int64_t left, int64_t top) {
    x_.reframe(size.width, left);
    y_.reframe(size.height, top);
  }

  Rect inPhoto(const Rect &box) const {
    return {x_.inPhoto(box.left), y_.inPhoto(box.top), x_.inPhoto(box.right),
            y_.inPhoto(box.bottom)};
  }

private:
  /// A point of the photo lies at `point * scale + offset`.
  struct Axis {
    int64_t size;
    double scale = 1;
    double offset = 0;

    void resize(int64_t wanted) {
      double ratio = static_cast<double>(wanted) / static_cast<double>(size);
      *this = {wanted, scale * ratio, offset * ratio};
    }
    void reframe(int64_t wanted, int64_t shift) {
      *this = {wanted, scale, offset + static_cast<double>(shift)};
    }
    double inPhoto(double point) const { return (point - offset) / scale; }
  };

  Axis x_;
  Axis y_;
};

} // namespace dx
