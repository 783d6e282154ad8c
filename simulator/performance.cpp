#include "simulator/performance.h"

#include "targets/program.h"

namespace dx {

Performance Performance::of(const proto::Program &program, const Timing &timing) {
  const Target &target = program.target();
  int64_t frames = framesOf(program);
  auto cycles = static_cast<double>(std::max<int64_t>(timing.cycles, 1));
  auto macs = static_cast<double>(program.macs());
  auto peak = static_cast<double>(peakMacsOf(target));
  Performance run{.target = target.name(),
                  .randomCalibration = program.random_calibration(),
                  .frames = frames,
                  .cycles = timing.cycles,
                  .fps = 1e6 * static_cast<double>(target.clock_mhz() * frames) / cycles,
                  .macs = program.macs() * frames,
                  .macUtilization = macs * static_cast<double>(frames) / peak / cycles,
                  .int16MacShare = static_cast<double>(program.int16_macs()) / std::max(macs, 1.0),
                  .dramBytes = timing.dramBytes};
  for (const proto::HostGraph &graph : program.host())
    run.addHostGraph(graph);
  return run;
}

void Performance::addHostGraph(const proto::HostGraph &graph) {
  llvm::append_range(hostNodes, graph.nodes());
  hostMacs += graph.macs() * frames;
  ++hostGraphs;
}

} // namespace dx
