// RUN: dx-opt %s --npu-copy-channels | FileCheck %s

!one = tensor<1x1x1x1xf32>
!two = tensor<1x1x1x2xf32>
#range = #npu.range<[0.0], [255.0]>
#twice = {copies = dense<[2.0, 1.0]> : tensor<2xf32>}

// The copies lie a quarter of a step to either side, and the weight 127 becomes 64 and 63.
// CHECK-LABEL: func @copied
// CHECK: npu.conv {{.*}}npu.macs = 2 {{.*}} -> tensor<1x1x1x3xf32>
// CHECK-NEXT: bias = array<f32: -2.500000e-01, 0.000000e+00, 2.500000e-01>
// CHECK-SAME: npu.copied_channels = array<i64: 0, 1, 0>
// CHECK: npu.conv {{.*}}npu.integers = dense<{{\[+}}64, 5, 63]
func.func @copied(%x: !one {npu.range = #range}) -> !one {
  %v = npu.constant dense<[[[[1.0]]], [[[2.0]]]]> : tensor<2x1x1x1xf32>
  %0 = npu.conv %x, %v : (!one, tensor<2x1x1x1xf32>) -> !two
  %1 = npu.pointwise %0 {npu.range = #range, npu.measures = #twice} : !two
  %w = npu.constant dense<[[[[127.0, 5.0]]]]> : !two
  %2 = npu.conv %1, %w : (!two, !two) -> !one
  %3 = npu.pointwise %2 : !one
  return %3 : !one
}

// CHECK-LABEL: func @also_an_output
// CHECK-NOT: npu.copied_channels
func.func @also_an_output(%x: !one {npu.range = #range}) -> (!one, !two) {
  %v = npu.constant dense<[[[[1.0]]], [[[2.0]]]]> : tensor<2x1x1x1xf32>
  %0 = npu.conv %x, %v : (!one, tensor<2x1x1x1xf32>) -> !two
  %1 = npu.pointwise %0 {npu.range = #range, npu.measures = #twice} : !two
  %w = npu.constant dense<[[[[127.0, 5.0]]]]> : !two
  %2 = npu.conv %1, %w : (!two, !two) -> !one
  %3 = npu.pointwise %2 : !one
  return %3, %1 : !one, !two
}
