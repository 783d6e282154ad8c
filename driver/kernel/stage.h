#pragma once

#include "driver/kernel/builder.h"

namespace dx {

struct IntegerForm {
  /// Without its core and its operands.
  Command command;
  /// Those of its output stage.
  std::vector<std::pair<Slot, Tensor>> lists;
  /// Of a raw result.
  std::optional<RawSums> sums;
};

/// The quantizer chooses the rescales and the table, as for any layer.
IntegerForm integerFormOf(const KernelCommand &computation, std::optional<RawSums> partial);

} // namespace dx
