// The loops of the layers that go element by element.
#pragma once

#include "codegen/schedule/nest.h"

namespace dx {

/// A stream with a loop for each axis, but for those along which it is broadcast.
Stream followingLoops(const Placement &placement);

/// Merges the axes before the channels where all the views allow it, and moves the axes that the
/// first view repeats, which are to be reduced, to just before the channels.
void simplifyAxes(llvm::MutableArrayRef<Placement> views);

/// Gives a nest a loop for each axis of its output. That had `shape` before its axes were merged.
void setLoops(Nest &nest, Opcode opcode, DimsRef shape, int64_t lanes);

struct Move {
  Opcode opcode;
  Placement from;
  Placement to;
};

/// The faster way for the vector engine to copy between two views of one shape.
Move chooseMove(const Placement &from, const Placement &to, const Target &target);

} // namespace dx
