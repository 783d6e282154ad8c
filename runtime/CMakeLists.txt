dx_library(runtime
  SOURCES detections.cpp host_graph.cpp labels.cpp onnx_session.cpp onnx_types.cpp pixel_range.cpp
          ports.cpp preprocessing.cpp resize.cpp samples.cpp spelling.cpp
  USES dx_targets nlohmann_json::nlohmann_json
  PRIVATE Eigen3::Eigen opencv_core opencv_imgproc opencv_imgcodecs onnxruntime::onnxruntime)
target_compile_options(dx_runtime PRIVATE $<$<CONFIG:Release>:-O3>)
