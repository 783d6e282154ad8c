#pragma once

#include "simulator/timing.h"

namespace dx {

/// What all the matrix engines together can do in a cycle.
inline int64_t peakMacsOf(const Target &target) {
  return target.cores() * target.matrix_inputs() * target.matrix_outputs();
}

/// One run of a program, as modelled. Each figure counts all its frames.
struct Performance {
  std::string target;
  bool randomCalibration = false;
  int64_t frames = 1;
  int64_t cycles = 0;
  double fps = 0;
  int64_t macs = 0;
  /// The share of the matrix engines' peak that the model's own products use.
  double macUtilization = 0;
  double int16MacShare = 0;
  int64_t dramBytes = 0;
  /// What the host runs. Its time is not modelled.
  std::vector<proto::HostGraph::Node> hostNodes;
  int64_t hostGraphs = 0;
  int64_t hostMacs = 0;

  void addHostGraph(const proto::HostGraph &graph);

  static Performance of(const proto::Program &program, const Timing &timing);
};

} // namespace dx
