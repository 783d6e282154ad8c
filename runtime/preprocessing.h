// A config's preprocessing steps, which docs/config.md lists.
#pragma once

#include "runtime/pixel_range.h"
#include "runtime/placement.h"
#include "support/files.h"

#include <functional>

namespace dx {

/// An image file as rows x columns x BGR bytes, turned as its EXIF data says.
Tensor readImage(const Path &path);

struct PreprocessingStep {
  std::function<Tensor(const Tensor &)> run;
  /// Takes a range through the step. False if the result is no longer scaled pixels.
  std::function<bool(PixelRange &)> follow;
  /// Takes a photo's place through the step. Absent if the step leaves it where it is.
  std::function<void(PhotoPlacement &)> place;
  /// The arguments that it was given and does not use.
  std::vector<std::string> ignored;
};

class Preprocessing {
public:
  /// `steps` is the config's list, as JSON. Throws if a step is unknown or lacks an argument.
  explicit Preprocessing(const std::string &steps);

  Tensor run(Tensor image) const;

  /// How the result comes from pixels, if each value is only a scaled and shifted one. Those are
  /// whole numbers, unless the steps resize, pad or turn to grey after they scale.
  std::optional<PixelScale> pixelScale() const;

  /// Where a photo of this size lies in the result.
  PhotoPlacement place(ImageSize photo) const;

  /// The arguments that have no effect, such as "resize.backend".
  std::vector<std::string> ignored() const;

private:
  std::vector<std::pair<std::string, PreprocessingStep>> steps_;
};

/// Until the end of the scope, OpenCV runs only the code that is the same on every CPU.
class PortableImages {
public:
  PortableImages();
  ~PortableImages();
  PortableImages(const PortableImages &) = delete;
  PortableImages &operator=(const PortableImages &) = delete;

private:
  bool wasOptimized_;
};

} // namespace dx
