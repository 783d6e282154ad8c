find_package(GTest REQUIRED CONFIG)

# dx_test(<folder> SOURCES ... USES ...): the GoogleTest program for one folder of the product.
function(dx_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

foreach(folder support kernels targets runtime simulator)
  add_subdirectory(${folder})
endforeach()
