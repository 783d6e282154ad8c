#include "codegen/schedule/flow.h"

#include <cmath>

namespace dx {

Flow::Run Flow::add(Engine engine, double cycles, int64_t stripes, llvm::ArrayRef<Run> sources,
                    bool halo) {
  auto index = static_cast<size_t>(engine);
  double share = 1 / static_cast<double>(stripes);
  // What is left to do when its sources have ended.
  double tail = share;
  Run run{free_.at(index), 0, stripes};
  for (const Run &source : sources) {
    auto needed =
        static_cast<double>(halo ? source.stripes / stripes + 1 : ceilDiv(source.stripes, stripes));
    auto count = static_cast<double>(source.stripes);
    run.start =
        std::max(run.start, std::lerp(source.start, source.end, std::min(1.0, needed / count)));
    tail = std::clamp(std::max(share, 1 / count) + (halo ? share : 0), tail, 1.0);
    run.end = std::max(run.end, source.end + cycles * tail);
  }
  free_.at(index) = run.end = std::max(run.end, run.start + cycles);

  if (stripes == 1) {
    settled_ = stripeByStripe() + cycles;
    busy_ = exposed_ = {};
  } else {
    busy_.at(index) += cycles;
    exposed_.at(index) += cycles * tail;
  }
  return run;
}

/// The busiest engine hides the others, as far as they are not exposed.
double Flow::stripeByStripe() const {
  double exposed = std::accumulate(exposed_.begin(), exposed_.end(), 0.0);
  double longest = 0;
  for (auto [all, own] : llvm::zip(busy_, exposed_))
    longest = std::max(longest, all - own + exposed);
  return settled_ + longest;
}

double Flow::cycles() const { return std::min(std::ranges::max(free_), stripeByStripe()); }

} // namespace dx
