#pragma once

#include "runtime/boxes.h"
#include "support/tensor.h"

#include <string>

namespace dx {

/// A JPEG file of the photo, with the float model's boxes in green and the program's in magenta.
/// The boxes that changed have captions.
std::string drawDetections(const Tensor &photo, llvm::ArrayRef<Detection> real,
                           llvm::ArrayRef<Detection> integer, const BoxChanges &changes);

} // namespace dx
