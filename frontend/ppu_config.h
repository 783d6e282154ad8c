#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace dx {

/// A config's `ppu` section: the heads of a YOLO model, and how to filter their candidates.
struct Ppu {
  /// 0 for heads with anchors, 1 for heads without, and 2 for the best `topk` before decoding.
  int type = 0;
  int64_t classes = 0;
  /// For types 0 and 1.
  float threshold = 0;
  /// Type 0's activation.
  bool sigmoid = false;
  /// For type 2.
  int64_t topk = 0;

  /// The names of ONNX nodes. Type 0 has only `boxes`, its head's Conv, and `anchors`. With type 1
  /// every layer has `objectness`, or there is one layer and it has none.
  struct Layer {
    std::string boxes;
    std::string objectness;
    std::string classes;
    int64_t anchors = 1;
  };
  /// In the file's order.
  std::vector<Layer> layers;
};

} // namespace dx
