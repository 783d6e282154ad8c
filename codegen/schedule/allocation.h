// Places buffers in a memory, so that those that are alive together do not overlap.
#pragma once

#include "support/shape.h"

#include <optional>
#include <vector>

namespace dx {

/// A buffer that is in use from one step to another, both included.
struct Lifetime {
  int64_t first;
  int64_t last;
  int64_t bytes;
  /// A bit for each of the memories in which it takes that address, such as the cores' SRAMs.
  uint32_t memories = 1;
};

/// The lowest address for each lifetime, in order of their first steps, as far as they fit.
std::vector<int64_t> allocate(llvm::ArrayRef<Lifetime> lifetimes, int64_t capacity);

/// Whether these addresses, for all of the lifetimes, solve the problem.
bool isValidAllocation(llvm::ArrayRef<Lifetime> lifetimes, DimsRef addresses, int64_t capacity);

} // namespace dx
