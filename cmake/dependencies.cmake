# Some packages below ask for it. Set late, it would change the flags at the second configure.
set(THREADS_PREFER_PTHREAD_FLAG ON)

find_package(MLIR REQUIRED CONFIG)
find_package(Protobuf REQUIRED CONFIG)
find_package(ONNX REQUIRED CONFIG)
find_package(onnxruntime REQUIRED CONFIG)
find_package(OpenCV REQUIRED CONFIG COMPONENTS core imgproc imgcodecs)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Eigen3 REQUIRED CONFIG)
find_package(dnnl REQUIRED CONFIG)
find_package(hwy REQUIRED CONFIG)
find_package(libzip REQUIRED CONFIG)
find_package(nlohmann_json REQUIRED CONFIG)
find_package(indicators REQUIRED CONFIG)
find_package(gflags REQUIRED CONFIG)

# MLIR's libraries ask for the whole of LLVM as a shared library, which is slow to load. They only
# use its Support part, so link that statically.
foreach(library IN LISTS MLIR_ALL_LIBS)
  get_target_property(links ${library} INTERFACE_LINK_LIBRARIES)
  if(links)
    list(TRANSFORM links REPLACE "^LLVM$" LLVMSupport)
    set_target_properties(${library} PROPERTIES INTERFACE_LINK_LIBRARIES "${links}")
  endif()
endforeach()
