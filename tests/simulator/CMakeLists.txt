dx_test(simulator
  SOURCES faults_test.cpp frames_test.cpp host_test.cpp stepper_test.cpp timing_test.cpp
          values_test.cpp
  USES dx_simulator ONNX::onnx_proto protobuf::libprotobuf)
