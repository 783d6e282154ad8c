#include "profiler/diff.h"

#include "llvm/ADT/IntEqClasses.h"

#include <map>
#include <set>

namespace dx {
namespace {

constexpr std::array kSides = {"a", "b"};

struct Entry {
  size_t side;
  const Json *layer;
  std::set<std::string> nodes;
};

/// Numbers the entries by the groups that they are compared in.
llvm::IntEqClasses groupsOf(llvm::ArrayRef<Entry> entries) {
  llvm::IntEqClasses groups(entries.size());
  std::map<std::set<std::string>, std::vector<unsigned>> byNodes;
  for (auto [index, entry] : llvm::enumerate(entries))
    byNodes[entry.nodes].push_back(index);
  std::map<std::string, unsigned> owners;
  for (const auto &[nodes, alike] : byNodes) {
    for (unsigned index : alike)
      groups.join(alike[0], index);
    if (entries[alike.front()].side == entries[alike.back()].side)
      for (const std::string &node : nodes)
        groups.join(alike[0], owners.try_emplace(node, alike[0]).first->second);
  }
  groups.compress();
  return groups;
}

double forOneFrame(const Json &figure, const Json &profile) {
  return figure.get<double>() / std::max(1.0, profile.at("frames").get<double>());
}

void addLayer(Json &side, const Json &layer, const Json &profile) {
  side["layers"].push_back(layer.at("name").get<std::string>());
  for (const char *figure : {"cycles", "busy_cycles", "macs", "dram_bytes"})
    side[figure] = side[figure].get<double>() + forOneFrame(layer.at(figure), profile);
  for (const char *kind : {"precision", "bound"})
    side[kind] = side[kind].is_null() || side[kind] == layer.at(kind)
                     ? layer.at(kind).get<std::string>()
                     : "mixed";
}

Json totalsOf(const Json &profile) {
  Json totals;
  for (const char *key : {"program", "target"})
    totals[key] = profile.at(key).get<std::string>();
  for (const char *key : {"frames", "host_ops"})
    totals[key] = profile.at(key).get<int64_t>();
  for (const char *key : {"fps", "mac_utilization", "int16_mac_share"})
    totals[key] = profile.at(key).get<double>();
  totals["random_calibration"] = profile.at("random_calibration").get<bool>();
  for (const char *figure : {"cycles", "macs", "dram_bytes", "commands"})
    totals[figure] = forOneFrame(profile.at(figure), profile);
  double waits = 0;
  for (const Json &wait : profile.at("waits"))
    waits += forOneFrame(wait.at("cycles"), profile);
  totals["wait_cycles"] = waits;
  return totals;
}

double changeIn(const Json &pair, const char *figure) {
  return pair["b"][figure].get<double>() - pair["a"][figure].get<double>();
}

} // namespace

Json diffOf(const Json &a, const Json &b) {
  std::array profiles = {&a, &b};
  std::vector<Entry> entries;
  for (auto [side, profile] : llvm::enumerate(profiles))
    for (const Json &layer : profile->at("layers"))
      entries.push_back({side, &layer, layer.at("nodes")});
  llvm::IntEqClasses groups = groupsOf(entries);

  Json none = {{"layers", Json::array()}, {"cycles", 0},          {"busy_cycles", 0}, {"macs", 0},
               {"dram_bytes", 0},         {"precision", nullptr}, {"bound", nullptr}};
  std::vector<Json> rows(groups.getNumClasses(),
                         {{"name", nullptr}, {"change", 0}, {"a", none}, {"b", none}});
  for (auto [index, entry] : llvm::enumerate(entries)) {
    Json &row = rows[groups[index]];
    addLayer(row[kSides.at(entry.side)], *entry.layer, *profiles.at(entry.side));
    row["name"] = row["name"].is_null() ? entry.layer->at("name") : row["name"];
    row["change"] = changeIn(row, "cycles");
  }
  // Charged cycles jump between layers when another path becomes critical. Busy ones do not.
  std::ranges::stable_sort(rows, std::greater(), [](const Json &row) {
    return std::pair(std::abs(changeIn(row, "busy_cycles")), std::abs(changeIn(row, "cycles")));
  });
  Json diff = {{"a", totalsOf(a)}, {"b", totalsOf(b)}};
  diff["change"] = changeIn(diff, "cycles");
  diff["layers"] = rows;
  return diff;
}

} // namespace dx
