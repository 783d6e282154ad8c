dx_library(frontend
  SOURCES channels_last.cpp decompose.cpp fuse.cpp order_channels.cpp ppu.cpp rewriting.cpp
          space_to_depth.cpp take_parts.cpp
          onnx/cut.cpp onnx/file_checks.cpp onnx/graph.cpp onnx/host.cpp onnx/importer.cpp onnx/model.cpp onnx/node.cpp
          onnx/kernels.cpp onnx/partition.cpp onnx/survey.cpp
          onnx/ops/activations.cpp onnx/ops/arithmetic.cpp onnx/ops/attention.cpp onnx/ops/einsum.cpp
          onnx/ops/indexing.cpp onnx/ops/logic.cpp onnx/ops/movement.cpp onnx/ops/norms.cpp
          onnx/ops/products.cpp onnx/ops/quantized.cpp onnx/ops/recurrent.cpp onnx/ops/reductions.cpp
          onnx/ops/resize.cpp onnx/ops/table.cpp onnx/ops/windows.cpp
          qdq/counterparts.cpp qdq/export.cpp qdq/exporter.cpp qdq/folds.cpp qdq/functions.cpp
          qdq/guards.cpp qdq/host.cpp qdq/ops.cpp qdq/opsets.cpp qdq/rounding.cpp qdq/softmax.cpp
          qdq/sums.cpp qdq/views.cpp qdq/writer.cpp
  USES dx_dialects dx_runtime ONNX::onnx ONNX::onnx_proto MLIRTransforms)
dx_tablegen(frontend passes.td passes.h.inc -gen-pass-decls -name=Frontend)
