// The readers behind readBoxLabels. Each takes a file's text, and the model's number of classes.
#pragma once

#include "runtime/box_labels.h"

namespace dx {

/// By the names that a file gives the photos.
using LabelsByName = std::map<std::string, PhotoLabels>;

/// One photo's lines of `class x y width height`, or of a class and a polygon.
PhotoLabels parseYoloLabels(llvm::StringRef text, int64_t classes);

/// Rows of `file class x1 y1 x2 y2`, or of the columns that a header names.
LabelsByName parseBoxTable(llvm::StringRef text, int64_t classes);

/// COCO's object instances.
LabelsByName parseCoco(llvm::StringRef text, int64_t classes, std::vector<std::string> &notes);

} // namespace dx
