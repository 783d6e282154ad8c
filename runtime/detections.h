// What a program with a `ppu` gives: the candidates that passed its filter.
#pragma once

#include "runtime/ports.h"

namespace dx {

/// A row of the filter. The box and the score count in steps of 1 / kOne.
struct Candidate {
  static constexpr int64_t kFields = 10;
  static constexpr float kOne = 1 << 16;

  std::array<int32_t, 4> box;
  /// The grid's row and column, the anchor, and the layer.
  std::array<int32_t, 4> place;
  int32_t label;
  int32_t score;
};

constexpr const char *kRecordsName = "BBOX";

/// From the filter's blocks of rows to DX-COM's records: bytes of 1 x candidates x 32.
Tensor recordsOf(const Tensor &blocks);

/// The outputs that a run gives. With a `ppu` those are its records, and not what lies in DRAM.
Ports resultPorts(const proto::Program &program);

} // namespace dx
