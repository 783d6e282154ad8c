dx_library(quant
  SOURCES calibrate.cpp encodings.cpp output_stage.cpp quantize.cpp rules.cpp statistics.cpp
          table.cpp
  USES dx_interpreter
  PRIVATE Eigen3::Eigen)
dx_tablegen(quant passes.td passes.h.inc -gen-pass-decls -name=Quant)
