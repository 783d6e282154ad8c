#pragma once

#include "frontend/onnx/importer.h"
#include "runtime/samples.h"

namespace dx {

/// A JSON config in DX-COM's format, which docs/config.md describes.
struct Config {
  InputShapes inputs;
  std::optional<std::string> method;
  /// Its path is empty if the config names none.
  SampleFiles::Options samples{.limit = 100};
  /// The keys that have no effect here.
  std::vector<std::string> ignored;

  static Config read(const Path &path);
};

} // namespace dx
