find_package(benchmark REQUIRED CONFIG)

add_executable(kernels_benchmark kernels.cpp)
target_link_libraries(kernels_benchmark PRIVATE dx_kernels DNNL::dnnl benchmark::benchmark)
