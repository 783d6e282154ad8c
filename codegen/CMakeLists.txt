# Apart, as it needs no MLIR.
dx_library(schedule
  SOURCES schedule/allocation.cpp schedule/area.cpp schedule/arena.cpp schedule/check.cpp
          schedule/flow.cpp schedule/groups.cpp schedule/nest.cpp schedule/order.cpp
          schedule/problem.cpp schedule/solver.cpp schedule/splits.cpp schedule/steps.cpp
          schedule/stripes.cpp schedule/survey.cpp schedule/tasks.cpp schedule/tiling.cpp
          schedule/timeline.cpp
  USES dx_targets)

dx_library(codegen
  SOURCES native/allocate.cpp native/emit.cpp native/encode.cpp native/inlining.cpp native/layer.cpp native/loops.cpp
          native/lowering.cpp native/op_lowering.cpp native/packing.cpp native/storage.cpp
          native/strips.cpp native/synchronize.cpp native/windows.cpp
  USES dx_dialects dx_schedule)
dx_tablegen(codegen passes.td passes.h.inc -gen-pass-decls -name=Codegen)
