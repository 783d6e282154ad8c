// A layer with few channels leaves most of the matrix engine idle. Packing takes neighbouring
// pixels of a row as one pixel with more channels. No value changes.
#pragma once

#include "codegen/schedule/problem.h"
#include "support/tensor.h"

namespace dx {

/// A convolution, with its views as they would lie without any copy.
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

/// For one group, the packing with the fewest cycles, counting its copies and its larger weights.
Packing choosePacking(const ThinLayer &layer, const Target &target, const Machine &machine);

/// Each packed pixel sees the windows of all its pixels, and has their filters side by side. Where
/// a filter does not reach, it has the weights' `zero`.
Window packedWindow(Window window, int64_t pixels);
Tensor packedWeights(const Tensor &weights, const Window &window, int64_t pixels, int32_t zero);

/// Such a product has constants for `pixels` pixels, and dense rows. The columns that are left over
/// take a command with fewer of the filters.
llvm::SmallVector<Command, 1> packDense(const Command &command, int64_t pixels);

/// How many neighbouring groups are best taken as one, with zeros between their filters.
int64_t chooseMergedGroups(DimsRef weights, int64_t groups, int64_t pixels, const Target &target,
                           const Machine &machine);
Tensor mergedWeights(const Tensor &weights, int64_t groups, int64_t merged, int32_t zero);

/// How many pixels of a depthwise product with a step of 1 are best taken at once.
int64_t chooseDepthwisePixels(const ThinLayer &layer, const Target &target, const Machine &machine);

/// Such a product has constants for `pixels` pixels. Padding is made for whole packed pixels, so
/// the columns at either edge take plain commands. All do, if the views are not dense or that is
/// faster.
llvm::SmallVector<Command, 1> packDepthwise(const Command &command, int64_t pixels,
                                            const Target &target);

} // namespace dx
