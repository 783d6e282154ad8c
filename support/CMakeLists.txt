dx_library(support
  SOURCES access_log.cpp error.cpp files.cpp formula.cpp interrupts.cpp layout.cpp limits.cpp npy.cpp parallel.cpp
          tensor.cpp text.cpp tilers.cpp views.cpp
  USES LLVMSupport
  PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX libzip::zip)
