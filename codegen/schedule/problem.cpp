#include "codegen/schedule/problem.h"

namespace dx {

Placement Problem::viewOf(size_t buffer, const Area &area) const {
  int64_t columns = buffers[buffer].columns;
  return {buffer, area.rows.begin * columns + area.columns.begin, buffers[buffer].type,
          Layout({area.rows.size(), area.columns.size()}, {columns, 1})};
}

int64_t Problem::trafficOf(const Placement &view, const Layout &sram) const {
  return copiesOf(view.buffer) * (machine.commandBytes + costs->dramBytes(view, sram));
}

int64_t Problem::trafficOf(const Stream &stream, const Placement &part) const {
  Dims order = stream.order();
  return trafficOf(part.with(transposed(part.layout, order)),
                   Layout::rowMajor(permuted(part.layout.shape(), order)));
}

int64_t Problem::constantBytes(const Nest &nest, DimsRef tile) const {
  int64_t bytes = 0;
  for (const Stream &input : nest.inputs)
    bytes += bufferOf(input).constant ? input.compactBytes(tile) : 0;
  return bytes;
}

std::vector<llvm::SmallVector<size_t, 2>> Problem::producers() const {
  std::vector<llvm::SmallVector<size_t, 2>> result(layers.size());
  std::vector<llvm::SmallVector<std::pair<size_t, Area>, 1>> writers(buffers.size());
  for (auto [index, nest] : llvm::enumerate(layers)) {
    for (const Stream &input : nest.inputs)
      for (const auto &[writer, area] : writers[input.home.buffer])
        if (area.overlaps(areaOf(input.home)))
          result[index].push_back(writer);
    writers[nest.output.home.buffer].emplace_back(index, areaOf(nest.output.home));
  }
  return result;
}

int64_t TileCycles::operator()(const Box &tile) {
  auto [entry, added] = known_.try_emplace(tile.shape);
  if (added)
    entry->second = costs_.computeCycles(nest_, tile, compact_);
  return entry->second;
}

} // namespace dx
