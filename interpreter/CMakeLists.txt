dx_library(interpreter
  SOURCES differentiation.cpp evaluation.cpp gradients.cpp interpreter.cpp
  USES dx_dialects dx_runtime dx_real_kernels
  PRIVATE dx_kernels)
