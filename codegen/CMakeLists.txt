dx_library(codegen
  SOURCES native/allocate.cpp native/emit.cpp native/encode.cpp native/layer.cpp native/lowering.cpp
          native/op_lowering.cpp native/synchronize.cpp
          schedule/allocation.cpp schedule/nest.cpp schedule/tiling.cpp
  USES dx_dialects)
dx_tablegen(codegen passes.td passes.h.inc -gen-pass-decls -name=Codegen)
