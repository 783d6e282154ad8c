#include "support/parallel.h"

#include <omp.h>

#include <atomic>
#include <exception>
#include <limits>
#include <mutex>

namespace dx {
namespace {

/// Carries an exception out of a parallel loop, and skips the indices after it.
class FirstFailure {
public:
  void attempt(llvm::function_ref<void(int64_t, int)> body, int64_t index) {
    if (index >= index_)
      return;
    try {
      body(index, omp_get_thread_num());
    } catch (...) {
      std::scoped_lock lock(mutex_);
      if (index < index_) {
        index_ = index;
        exception_ = std::current_exception();
      }
    }
  }

  void rethrow() const {
    if (exception_)
      std::rethrow_exception(exception_);
  }

private:
  std::atomic<int64_t> index_ = std::numeric_limits<int64_t>::max();
  std::mutex mutex_;
  std::exception_ptr exception_;
};

} // namespace

int threadCount() { return omp_in_parallel() ? 1 : omp_get_max_threads(); }

ThreadLimit::ThreadLimit(int threads) : previous_(omp_get_max_threads()) {
  if (threads > 0)
    omp_set_num_threads(threads);
}

ThreadLimit::~ThreadLimit() { omp_set_num_threads(previous_); }

void parallelFor(int64_t count, llvm::function_ref<void(int64_t, int)> body) {
  if (count == 1 || threadCount() == 1) {
    for (int64_t index = 0; index < count; ++index)
      body(index, 0);
    return;
  }
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic)
  for (int64_t index = 0; index < count; ++index)
    failure.attempt(body, index);
  failure.rethrow();
}

void parallelForOrdered(int64_t count, llvm::function_ref<void(int64_t, int)> work,
                        llvm::function_ref<void(int64_t, int)> collect) {
  if (count == 1 || threadCount() == 1) {
    for (int64_t index = 0; index < count; ++index) {
      work(index, 0);
      collect(index, 0);
    }
    return;
  }
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) ordered
  for (int64_t index = 0; index < count; ++index) {
    failure.attempt(work, index);
#pragma omp ordered
    failure.attempt(collect, index);
  }
  failure.rethrow();
}

} // namespace dx
