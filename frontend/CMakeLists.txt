dx_library(frontend
  SOURCES channels_last.cpp decompose.cpp fuse.cpp rewriting.cpp
          onnx/cut.cpp
          onnx/activations.cpp onnx/arithmetic.cpp onnx/folding.cpp onnx/importer.cpp onnx/model.cpp
          onnx/movement.cpp onnx/node.cpp onnx/products.cpp onnx/windows.cpp
  USES dx_dialects dx_runtime ONNX::onnx ONNX::onnx_proto MLIRTransforms)
dx_tablegen(frontend passes.td passes.h.inc -gen-pass-decls -name=Frontend)
