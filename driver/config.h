#pragma once

#include "frontend/onnx/importer.h"
#include "frontend/ppu_config.h"
#include "runtime/samples.h"

namespace dx {

/// A JSON config in DX-COM's format, which docs/config.md describes.
struct Config {
  InputShapes inputs;
  /// One that calibration has.
  std::optional<std::string> method;
  /// It has an `enhanced_scheme`, which asks for level 1.
  bool enhanced = false;
  /// Its path is empty if the config names none.
  SampleFiles::Options samples{.limit = 100};
  std::optional<Ppu> ppu;
  /// A line for each key that has no effect here, or another than in DX-COM.
  std::vector<std::string> notes;
  /// The file as plain JSON.
  std::string json = "{}";

  static Config read(const Path &path);

  /// The names that setMethod takes: those of calibration, and those of DX-COM.
  static std::vector<std::string> methods();
  void setMethod(const std::string &name);
};

} // namespace dx
