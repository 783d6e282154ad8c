#include "profiler/json.h"

namespace dx {
namespace {

template <class Range, class Convert>
Json listOf(const Range &range, Convert convert) {
  Json list = Json::array();
  for (const auto &entry : range)
    list.push_back(convert(entry));
  return list;
}

Json nodeJson(const proto::HostGraph::Node &node) {
  return {{"name", node.name()}, {"op", node.op()}, {"reason", node.reason()}};
}

Json layerJson(const LayerProfile &layer) {
  Json json = {{"name", layer.name},
               {"nodes", layer.nodes},
               {"cycles", layer.cycles},
               {"busy_cycles", layer.busyCycles},
               {"macs", layer.macs},
               {"utilization", layer.utilization},
               {"dram_bytes", layer.dramBytes},
               {"weight_bytes", layer.weightBytes},
               {"spill_bytes", layer.spillBytes},
               {"precision", layer.isWide ? "int16" : "int8"},
               {"bound", nameOf(layer.bound)},
               {"start", layer.start},
               {"end", layer.end},
               {"commands", layer.commands},
               {"cores", layer.cores()},
               {"phase", layer.phase}};
  if (layer.sqnrDb && layer.accumulatedSqnrDb)
    json.update({{"sqnr_db", *layer.sqnrDb}, {"accumulated_sqnr_db", *layer.accumulatedSqnrDb}});
  return json;
}

Json trialJson(const Trial &trial) {
  return {{"change", nameOf(trial.change)},
          {"frames", trial.frames},
          {"cycles", trial.cycles},
          {"gain", trial.gain},
          {"host_ops", trial.hostOps}};
}

Json machineJson(const Profile &profile) {
  const Target &target = profile.run.target();
  return {{"cores", target.cores()},
          {"clock_mhz", target.clock_mhz()},
          {"macs_per_cycle", peakMacsOf(target)},
          {"dram_bytes_per_cycle", target.dram_bytes_per_cycle()},
          {"sram_bytes", target.sram_bytes()}};
}

} // namespace

Json jsonOf(const Performance &run) {
  return {{"target", run.target},
          {"frames", run.frames},
          {"cycles", run.cycles},
          {"fps", run.fps},
          {"macs", run.macs},
          {"mac_utilization", run.macUtilization},
          {"dram_bytes", run.dramBytes},
          {"int16_mac_share", run.int16MacShare},
          {"random_calibration", run.randomCalibration}};
}

Json hostJsonOf(const Performance &run) {
  return {{"host_ops", run.hostNodes.size()},
          {"host_macs", run.hostMacs},
          {"host_graphs", run.hostGraphs},
          {"host_nodes", listOf(run.hostNodes, nodeJson)}};
}

Json jsonOf(const std::string &name, const Profile &profile, const Advice &advice) {
  Json json = {{"program", name}};
  json.update(jsonOf(profile.performance));
  json.update(hostJsonOf(profile.performance));
  json.update({{"commands", profile.run.events.size()}, {"machine", machineJson(profile)}});
  for (Engine engine : {Engine::Matrix, Engine::Vector, Engine::Load, Engine::Store})
    json["busy"][nameOf(engine)] = profile.busyShare(engine);
  json["busy"]["dram"] = profile.dramShare();
  json["layers"] = listOf(profile.layers, layerJson);
  for (auto [wait, cycles] : llvm::enumerate(profile.waits))
    json["waits"].push_back({{"cause", nameOf(static_cast<Wait>(wait))}, {"cycles", cycles}});
  json["regions"] = listOf(profile.regions, [&](const Region &region) -> Json {
    return {
        {"name", region.name},
        {"layers", listOf(region.layers, [&](size_t index) { return profile.layers[index].name; })},
        {"cycles", region.cycles},
        {"start", region.start},
        {"end", region.end}};
  });
  json["advice"] = listOf(advice.findings, [&](const Finding &finding) -> Json {
    return {{"rule", finding.rule},
            {"title", finding.title},
            {"layers", finding.layers},
            {"cycles", finding.cycles},
            {"evidence", finding.evidence},
            {"remedy", finding.remedy},
            {"trials", listOf(advice.trialsFor(finding), trialJson)}};
  });
  json["what_if"] = listOf(advice.trials, trialJson);
  return json;
}

} // namespace dx
