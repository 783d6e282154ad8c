#include "profiler/advice.h"

#include "profiler/rules/rules.h"

#include <cmath>

namespace dx {
namespace rules {

static constexpr double kLeastShare = 0.03;

Stake::Stake(const Profile &profile,
             llvm::function_ref<double(const Charge &, const Event &)> share) {
  std::vector<double> byLayer(profile.layers.size());
  for (const Charge &charge : profile.path) {
    const Event &event = profile.run.events[charge.index];
    byLayer[event.layer] += static_cast<double>(charge.cycles()) * share(charge, event);
  }
  for (auto [layer, own] : llvm::zip(profile.layers, byLayer))
    if (own > 0)
      layers.push_back(&layer);
  std::ranges::stable_sort(layers, std::greater(), [&](const LayerProfile *layer) {
    return byLayer[layer - profile.layers.data()];
  });
  cycles = std::llround(std::accumulate(byLayer.begin(), byLayer.end(), 0.0));
  runCycles = profile.performance.cycles;
}

Stake::Stake(const Profile &profile, Resource resource,
             llvm::function_ref<double(const Command &, const Event &)> share)
    : Stake(profile, [&](const Charge &charge, const Event &event) {
        return !charge.wait && event.resource == resource
                   ? share(profile.run.command(charge.index), event)
                   : 0;
      }) {
  for (Resource other : {Resource::Matrix, Resource::Vector, Resource::Dram})
    if (other != resource)
      cycles = std::min(cycles, profile.idleCycles(other));
}

bool Stake::matters() const { return shareOf(cycles, runCycles) >= kLeastShare; }

int64_t Stake::sum(int64_t LayerProfile::*figure) const {
  int64_t total = 0;
  for (const LayerProfile *layer : layers)
    total += layer->*figure;
  return total;
}

Finding Stake::of(Finding finding) const {
  for (const LayerProfile *layer : layers)
    finding.layers.push_back(layer->name);
  finding.cycles = cycles;
  return finding;
}

bool sharesFrames(const Profile &profile) {
  return profile.run.target().cores() > profile.performance.frames;
}

} // namespace rules

std::string_view nameOf(Change change) {
  return std::array{
      "twice the DRAM rate",           "no DRAM latency",  "bursts of a quarter the size",
      "twice the vector lanes",        "twice the SRAM",   "--optimize throughput",
      "the schedule of --opt_level 1", "--precision int8", "--aggressive_partitioning"}
      .at(static_cast<size_t>(change));
}

std::vector<Trial> Advice::trialsFor(const Finding &finding) const {
  std::vector<Trial> own;
  llvm::copy_if(trials, std::back_inserter(own), [&](const Trial &trial) {
    return llvm::is_contained(finding.changes, trial.change);
  });
  return own;
}

Advice advise(const Profile &profile) {
  using namespace rules;
  Advice advice;
  for (auto rule : {costlyInt16, dramPorts, dramSpills, dramWeights, hostOps, idleCores, noBound,
                    partialBursts, registerWrites, vectorBound, wastedArray})
    if (std::optional<Finding> finding = rule(profile))
      advice.findings.push_back(std::move(*finding));
  std::ranges::stable_sort(advice.findings, std::greater(), &Finding::cycles);
  return advice;
}

} // namespace dx
