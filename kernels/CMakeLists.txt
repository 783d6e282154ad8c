dx_library(kernels
  SOURCES blocks.cpp convolution.cpp filter.cpp output_stage.cpp picking.cpp simd.cpp vector.cpp
  USES dx_support
  PRIVATE hwy::hwy)
target_compile_options(dx_kernels PRIVATE $<$<CONFIG:Release>:-O3>)
# Only the instruction sets that make a difference to these loops, and none with sizeless vectors.
target_compile_definitions(dx_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")

# Apart, so that the simulator does not link oneDNN.
dx_library(real_kernels
  SOURCES real.cpp real_products.cpp
          portable_products.cpp
  USES dx_support
  PRIVATE DNNL::dnnl Eigen3::Eigen)
