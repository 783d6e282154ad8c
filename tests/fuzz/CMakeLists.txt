# Every build compiles the readers. Only one with sanitizers has libFuzzer to drive them.
add_library(readers OBJECT fuzzer.cpp)
target_link_libraries(readers PUBLIC dx_driver)

if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE readers)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
