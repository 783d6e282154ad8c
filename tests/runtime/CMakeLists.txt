dx_test(runtime
  SOURCES boxes_test.cpp detections_test.cpp ports_test.cpp preprocessing_test.cpp samples_test.cpp
  USES dx_runtime opencv_core opencv_imgcodecs)
