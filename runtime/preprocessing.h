// A config's preprocessing steps, which docs/config.md lists.
#pragma once

#include "support/files.h"
#include "support/tensor.h"

#include <functional>

namespace dx {

/// An image file as rows x columns x BGR bytes, turned as its EXIF data says.
Tensor readImage(const Path &path);

class Preprocessing {
public:
  /// `steps` is the config's list, as JSON. Throws if a step is unknown or lacks an argument.
  explicit Preprocessing(const std::string &steps);

  Tensor run(Tensor image) const;

private:
  struct Step {
    std::string name;
    std::function<Tensor(const Tensor &)> run;
  };
  std::vector<Step> steps_;
};

} // namespace dx
