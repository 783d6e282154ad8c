dx_test(kernels
  SOURCES onnx_data_test.cpp picking_test.cpp products_test.cpp real_test.cpp reference.cpp
          vector_test.cpp
  USES dx_kernels dx_real_kernels hwy::hwy ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)
