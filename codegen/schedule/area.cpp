#include "codegen/schedule/area.h"

namespace dx {

Area areaOf(const Placement &view, int64_t columns) {
  Span within{view.offset % columns, view.offset % columns + 1};
  for (const Layout::Leaf &axis : view.layout.leaves())
    within.end += (axis.size - 1) * (axis.stride % columns);
  return {{view.offset / columns, ceilDiv(view.offset + view.layout.cosize(), columns)},
          within.end <= columns ? within : Span{0, columns}};
}

/// Joins the areas that touch `along` one axis, and are alike `across` it.
static void join(llvm::SmallVector<Area> &areas, Span Area::*along, Span Area::*across) {
  std::ranges::sort(areas, {},
                    [&](const Area &area) { return std::pair(area.*across, area.*along); });
  llvm::SmallVector<Area> joined;
  for (const Area &area : areas) {
    if (!joined.empty() && joined.back().*across == area.*across &&
        (joined.back().*along).end == (area.*along).begin)
      (joined.back().*along).end = (area.*along).end;
    else
      joined.push_back(area);
  }
  areas = std::move(joined);
}

llvm::SmallVector<Area> joinAreas(llvm::SmallVector<Area> areas) {
  join(areas, &Area::columns, &Area::rows);
  join(areas, &Area::rows, &Area::columns);
  return areas;
}

} // namespace dx
