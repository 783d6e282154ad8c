# What `cmake --install` gives: the programs, and the libraries for find_package(dx_com).
include(CMakePackageConfigHelpers)

install(TARGETS dx_com dx-opt)
install(FILES ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/dxcom TYPE BIN)
install(DIRECTORY examples/fashion DESTINATION share/dx_com)

foreach(folder support kernels targets runtime simulator profiler dialects interpreter frontend quant
        codegen driver)
  install(DIRECTORY ${folder} ${PROJECT_BINARY_DIR}/${folder} DESTINATION include/dx_com
          FILES_MATCHING PATTERN *.h PATTERN *.inc PATTERN CMakeFiles EXCLUDE)
endforeach()

install(EXPORT dx_com NAMESPACE dx_com:: FILE targets.cmake DESTINATION lib/cmake/dx_com)
configure_file(cmake/dx_comConfig.cmake.in package/dx_comConfig.cmake @ONLY)
write_basic_package_version_file(package/dx_comConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION lib/cmake/dx_com)
install(FILES cmake/dependencies.cmake DESTINATION lib/cmake/dx_com)
