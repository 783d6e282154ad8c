// A layer with few channels leaves most of the matrix engine idle. Packing takes neighbouring
// pixels of a row as one pixel with more channels. No value changes.
#pragma once

#include "codegen/schedule/problem.h"
#include "support/tensor.h"

namespace dx {

/// A convolution of one group, with its views as they would lie without any copy.
struct ThinLayer {
  Window window;
  Placement input;
  DType weightType;
  Placement output;
  std::optional<Placement> addend;
};

struct Packing {
  int64_t pixels = 1;
  /// The input is first copied into strips: see strips.h.
  bool strips = false;
  /// Which tensors need a dense place of their own, at the price of a copy.
  bool denseInput = false;
  bool denseOutput = false;
  bool denseAddend = false;
};

/// The packing with the fewest cycles, counting its copies and its larger weights.
Packing choosePacking(const ThinLayer &layer, const Target &target, const Machine &machine);

/// Each packed pixel sees the windows of all its pixels, and has their filters side by side. Where
/// a filter does not reach, it has the weights' `zero`.
Window packedWindow(Window window, int64_t pixels);
Tensor packedWeights(const Tensor &weights, const Window &window, int64_t pixels, int32_t zero);
/// Nothing unless the pixels of the image lie side by side.
std::optional<Placement> packedImage(const Placement &image, int64_t pixels);

/// How many pixels of a depthwise product with a step of 1 are best taken at once.
int64_t chooseDepthwisePixels(const Placement &output, const Target &target,
                              const Machine &machine);

/// Such a product has constants for `pixels` pixels. Padding is made for whole packed pixels, so
/// the columns at either edge take plain commands. All do, if the views are not dense or that is
/// faster.
llvm::SmallVector<Command, 1> packDepthwise(const Command &command, int64_t pixels,
                                            const Target &target);

} // namespace dx
