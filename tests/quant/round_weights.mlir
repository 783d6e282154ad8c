// RUN: dx-opt %s --npu-round-weights | FileCheck %s

!t = tensor<1x1x1x3xf32>
!one = tensor<1x1x1x1xf32>

// The last two inputs are nearly equal, so only the sum of their weights counts: 0.8137 steps.
// Rounding each to the nearest would make it 0. The first input is strong, and holds the scale.
#together = {order = dense<[0.0, 1.0, 2.0]> : tensor<3xf32>,
             factors = dense<[[1000.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 1.0, 0.01]]> : tensor<3x3xf32>}

// CHECK: npu.conv {{.*}}npu.integers = dense<{{\[+[0-9]+}}, 1, 0]]]]>
func.func @main(%x: !t {npu.range = #npu.range<[0.0], [1.0]>}) -> !one {
  %w = npu.constant dense<[[[[127.0, 0.4137, 0.4]]]]> : !t
  %0 = npu.conv %x, %w {npu.measures = #together} : (!t, !t) -> !one
  return %0 : !one
}
