cmake_minimum_required(VERSION 3.28)
project(classify LANGUAGES CXX)

find_package(dx_com 0.1 REQUIRED)

add_executable(classify classify.cpp)
# A program that only runs .npu files needs just dx_com::simulator, which has no MLIR in it.
target_link_libraries(classify PRIVATE dx_com::driver dx_com::simulator)
