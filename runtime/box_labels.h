// The labelled objects of photos, from any of the usual forms.
#pragma once

#include "runtime/placement.h"
#include "runtime/samples.h"

namespace dx {

struct PhotoLabels {
  std::vector<LabelledBox> objects;
  /// Whether the boxes count in shares of the photo's sides, and not in pixels.
  bool normalised = false;
  /// Of the photo that was labelled, if the labels say.
  std::optional<ImageSize> size;

  /// Throws if the labels are for a photo of another size.
  std::vector<LabelledBox> inPixels(ImageSize photo) const;
};

struct BoxLabels {
  /// One for each file of the samples.
  std::vector<PhotoLabels> photos;
  /// What was assumed, for the user to check.
  std::vector<std::string> notes;
};

/// From a folder of YOLO files, a COCO .json file or a table, for a model with so many classes.
/// Throws if no sample has an object.
BoxLabels readBoxLabels(const Path &path, const SampleFiles &samples, int64_t classes);

} // namespace dx
