#include "profiler/report.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace dx {
namespace {

/// The text before the data, and after it.
constexpr std::array<const char *, 2> kPage = {
#include "profiler/page.inc"
};

/// A browser draws this many blocks without a pause.
constexpr size_t kMostBlocks = 30000;

/// Some commands in a row on one engine.
struct Block {
  int64_t start;
  int64_t end;
  size_t layer;
};

/// Joins a layer's commands across gaps under `grain`. A block shorter than that takes in other
/// layers too, and goes by the one with the longer part.
std::vector<std::vector<Block>> blocksOf(const Run &run, int64_t grain) {
  std::vector<std::vector<Block>> lanes(run.target().cores() * kEngines);
  for (auto [instruction, event] : llvm::zip(run.instructions, run.events)) {
    std::vector<Block> &lane = lanes[instruction.command.queue()];
    Block *last = !lane.empty() && event.begin - lane.back().end < grain ? &lane.back() : nullptr;
    if (last && (last->layer == event.layer || last->end - last->start < grain)) {
      last->layer = event.end - event.begin > last->end - last->start ? event.layer : last->layer;
      last->end = event.end;
    } else {
      lane.push_back({event.begin, event.end, event.layer});
    }
  }
  return lanes;
}

Json lanesOf(const Run &run) {
  std::vector<std::vector<Block>> lanes;
  for (int64_t grain = 0, count = -1; count < 0 || std::cmp_greater(count, kMostBlocks);
       grain = 2 * grain + 1) {
    lanes = blocksOf(run, grain);
    count = 0;
    for (const std::vector<Block> &lane : lanes)
      count += std::ssize(lane);
  }
  Json list = Json::array();
  for (auto [queue, lane] : llvm::enumerate(lanes)) {
    auto column = [blocks = &lane](auto field) {
      return llvm::map_to_vector(*blocks, std::mem_fn(field));
    };
    list.push_back({{"core", queue / kEngines},
                    {"engine", nameOf(static_cast<Engine>(queue % kEngines))},
                    {"start", column(&Block::start)},
                    {"end", column(&Block::end)},
                    {"layer", column(&Block::layer)}});
  }
  return list;
}

} // namespace

std::string reportPage(Json summary, const Run &run, const Counters &counters) {
  summary["host"] = Json::array();
  for (auto [number, graph] : llvm::enumerate(run.program.host())) {
    for (int node = 0; node < graph.nodes_size(); ++node) {
      Json entry = summary["host_nodes"][summary["host"].size()];
      entry["graph"] = number;
      summary["host"].push_back(entry);
    }
  }
  summary["timeline"] = {{"lanes", lanesOf(run)},
                         {"time", counters.time},
                         {"dram_rate", counters.dramRate},
                         {"sram", counters.sramBytes}};
  // With no '<', no name can end the element that holds the data.
  std::string data = textOf(summary);
  return kPage[0] + llvm::join(llvm::split(data, '<'), "\\u003c") + kPage[1];
}

} // namespace dx
