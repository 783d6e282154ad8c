dx_test(pipeline SOURCES pipeline_test.cpp USES dx_driver MLIRParser)

add_executable(forker forker.cpp)
target_link_libraries(forker PRIVATE dx_cli)
