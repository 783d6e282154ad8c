#pragma once

#include "codegen/schedule/nest.h"

namespace dx {

/// A quick estimate of how long some layers take, when each follows its producers stripe by stripe.
/// It is the better of two orders: each engine takes its layers in turn, or its stripes in turn.
class Flow {
public:
  /// When a layer works, in the first order. Its stripes end at even steps in between.
  struct Run {
    double start = 0;
    double end = 0;
    int64_t stripes = 1;
  };

  /// With a `halo`, a stripe needs a little more than its own share of the `sources`.
  Run add(Engine engine, double cycles, int64_t stripes, llvm::ArrayRef<Run> sources,
          bool halo = false);
  double cycles() const;

private:
  using ByEngine = std::array<double, kEngines>;

  double stripeByStripe() const;

  ByEngine free_{};
  /// For the second order: the cycles up to the last layer of one stripe, which stops the flow, and
  /// of the layers since then: all, and those that filling and draining leave exposed.
  double settled_ = 0;
  ByEngine busy_{};
  ByEngine exposed_{};
};

} // namespace dx
