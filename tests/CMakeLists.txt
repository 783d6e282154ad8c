find_package(GTest REQUIRED CONFIG)

# dx_test(<folder> SOURCES ... USES ...): the GoogleTest program for one folder of the product.
function(dx_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE ${ARG_USES} GTest::gmock GTest::gtest_main)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

foreach(folder support kernels targets runtime simulator profiler codegen driver fuzz)
  add_subdirectory(${folder})
endforeach()

# For clang-tidy. The tests of packaging build it against the installed package.
add_executable(classify EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/cpp/classify.cpp)
target_link_libraries(classify PRIVATE dx_driver)

# The tools' tests. lit and pytest are found on the path when the tests run, so that configuring
# needs no Python.
add_test(NAME lit COMMAND lit --verbose ${CMAKE_CURRENT_SOURCE_DIR}
  --param llvm_tools=${LLVM_INSTALL_PREFIX}/libexec/llvm --param output=${CMAKE_CURRENT_BINARY_DIR}/lit)
set(pytest pytest --quiet -p no:cacheprovider --numprocesses auto --dist loadfile
           --max-worker-restart 0)
add_test(NAME driver COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/driver)
add_test(NAME profiles COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/profiler)
add_test(NAME python COMMAND ${pytest} ${CMAKE_CURRENT_SOURCE_DIR}/python)
set_tests_properties(lit driver profiles python PROPERTIES
  ENVIRONMENT "DX_BIN=$<TARGET_FILE_DIR:dx_com>;PYTHONPATH=${PROJECT_BINARY_DIR}/python;PYTHONDONTWRITEBYTECODE=1;OMP_WAIT_POLICY=passive")
