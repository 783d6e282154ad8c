dx_library(runtime
  SOURCES average_precision.cpp box_labels.cpp box_lines.cpp boxes.cpp coco.cpp detections.cpp
          drawing.cpp host_graph.cpp label_text.cpp labels.cpp onnx_session.cpp onnx_types.cpp
          pixel_range.cpp ports.cpp preprocessing.cpp resize.cpp samples.cpp spelling.cpp yolo.cpp
  USES dx_targets nlohmann_json::nlohmann_json
  PRIVATE Eigen3::Eigen opencv_core opencv_imgproc opencv_imgcodecs onnxruntime::onnxruntime)
target_compile_options(dx_runtime PRIVATE $<$<CONFIG:Release>:-O3>)
