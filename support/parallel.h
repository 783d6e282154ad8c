// One OpenMP pool serves this code, oneDNN and OpenCV. A loop inside another runs on its caller.
#pragma once

#include "llvm/ADT/STLFunctionalExtras.h"

#include <cstdint>

namespace dx {

/// The threads that a loop started here would use.
int threadCount();

/// Sets the thread count until the end of the scope. 0 leaves it as it is.
class ThreadLimit {
public:
  explicit ThreadLimit(int threads);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit &) = delete;
  ThreadLimit &operator=(const ThreadLimit &) = delete;

private:
  int previous_;
};

/// Calls `body(index, worker)` for each index below `count`, with `worker` below threadCount().
/// If calls throw, the exception of the lowest index is thrown again.
void parallelFor(int64_t count, llvm::function_ref<void(int64_t, int)> body);

/// As parallelFor, and after each `work` its worker calls `collect`: one at a time, in order.
void parallelForOrdered(int64_t count, llvm::function_ref<void(int64_t, int)> work,
                        llvm::function_ref<void(int64_t, int)> collect);

} // namespace dx
