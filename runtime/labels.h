#pragma once

#include "runtime/samples.h"

namespace dx {

/// The class of each sample, from a .npy file or from text with a file's name and class a line.
std::vector<int64_t> readLabels(const Path &path, const SampleFiles &samples);

} // namespace dx
