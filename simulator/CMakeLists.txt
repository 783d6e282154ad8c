dx_library(simulator
  SOURCES checks.cpp execution.cpp performance.cpp simulator.cpp timing.cpp
  USES dx_kernels dx_runtime)
