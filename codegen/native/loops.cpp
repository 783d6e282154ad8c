#include "codegen/native/loops.h"

#include "targets/cost.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace dx {

Stream followingLoops(const Placement &placement) {
  Stream stream{placement};
  Dims shape = placement.layout.shape();
  for (auto [axis, size] : llvm::enumerate(shape)) {
    size = placement.layout.stride(axis) == 0 ? 1 : size;
    stream.axes.push_back({size > 1 ? std::optional(axis) : std::nullopt});
  }
  stream.home.layout = cropped(placement.layout, shape);
  return stream;
}

void simplifyAxes(llvm::MutableArrayRef<Placement> views) {
  size_t outer = views[0].layout.rank() - 1;
  Dims order = identityOrder(outer);
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return views[0].layout.stride(axis) != 0; });
  auto pixels = llvm::map_to_vector(
      views, [&](const Placement &view) { return transposed(view.layout, order); });
  coalesceTogether(llvm::to_vector(llvm::make_pointer_range(pixels)));
  for (auto [view, merged] : llvm::zip(views, pixels)) {
    llvm::SmallVector<Layout, 2> axes = merged.modes();
    axes.push_back(view.layout.modes().back());
    view.layout = Layout::tuple(axes);
  }
}

void setLoops(Nest &nest, Opcode opcode, DimsRef shape, int64_t lanes) {
  Dims extents = nest.output.home.layout.shape();
  bool keepsAxes = opcode == Opcode::Reduce || opcode == Opcode::Transpose;
  for (auto [axis, extent] : llvm::enumerate(extents)) {
    Loop &loop = nest.loops.emplace_back(Loop{extent, axis + 1 == extents.size() ? lanes : 1});
    // A command has four axes. More commands are fine, but not without end.
    if (axis + Operand::kRank + (keepsAxes ? 0 : 1) < extents.size())
      loop.largestTile = 1;
  }
  nest.firstChannelLoop = extents.size() - 1;
  const auto *outermost = llvm::find_if(shape, [](int64_t size) { return size > 1; });
  if (outermost != shape.end() && extents[0] % *outermost == 0)
    nest.loops[0].stripeUnit = extents[0] / *outermost;
  if (opcode == Opcode::Transpose)
    nest.loops.end()[-2].granule = nest.loops.end()[-2].stripeUnit = lanes;
}

/// Two views as a copy takes them, with their channels contiguous.
static Move asCopy(const Placement &from, const Placement &to) {
  std::array views = {to, from};
  Dims shape = to.layout.shape();
  while (!shape.empty() && shape.back() == 1)
    shape.pop_back();
  auto channelStride = [&](const Placement &view) { return view.layout.stride(shape.size() - 1); };
  if (shape.empty() || channelStride(to) != 1 || channelStride(from) > 1)
    shape.push_back(1);
  for (Placement &view : views)
    view.layout = reshaped(view.layout, withRank(shape, shape.size() + 1)).value();
  simplifyAxes(views);
  return {Opcode::Copy, views[1], views[0]};
}

/// Nothing unless the runs of the two lie along different axes.
static std::optional<Move> asTranspose(Placement from, Placement to) {
  coalesceTogether({&from.layout, &to.layout});
  Dims order = identityOrder(from.layout.rank());
  auto *runs = llvm::find_if(order, [&](int64_t axis) { return from.layout.stride(axis) == 1; });
  if (runs >= order.end() - 1 || to.layout.strides().back() != 1 ||
      llvm::is_contained(from.layout.strides(), 0))
    return std::nullopt;
  std::rotate(runs, runs + 1, order.end() - 1);
  return Move{Opcode::Transpose, from.with(transposed(from.layout, order)),
              to.with(transposed(to.layout, order))};
}

Move chooseMove(const Placement &from, const Placement &to, const Target &target) {
  if (std::optional<Move> move = asTranspose(from, to)) {
    Dims shape = move->to.layout.shape();
    Layout plane = Layout::rowMajor(withRank(DimsRef(shape).take_back(2), Operand::kRank));
    Command command{.engine = Engine::Vector,
                    .opcode = Opcode::Transpose,
                    .operands = {{Slot::Output, to.type, 1, 0, plane}}};
    // A copy would take a cycle for each element.
    if (cycles(target, command) < plane.size())
      return *move;
  }
  return asCopy(from, to);
}

} // namespace dx
