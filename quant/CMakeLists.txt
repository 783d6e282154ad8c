dx_library(quant
  SOURCES bounds.cpp calibrate.cpp encodings.cpp masks.cpp output_parts.cpp output_stage.cpp
          pixels.cpp precision.cpp quantize.cpp rules.cpp split_tables.cpp statistics.cpp
          table.cpp weights.cpp
  USES dx_interpreter
  PRIVATE Eigen3::Eigen)
dx_tablegen(quant passes.td passes.h.inc -gen-pass-decls -name=Quant)
