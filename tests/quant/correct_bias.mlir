// RUN: dx-opt %s --npu-correct-bias | FileCheck %s

!t = tensor<1x1x1x2xf32>
!one = tensor<1x1x1x1xf32>
#range = #npu.range<[0.0], [20.0]>
#seen = {mean = dense<[3.0, 8.0]> : tensor<2xf32>}

// The weight 0.3125 becomes 0, which takes 0.3125 * 8 from the sums' mean.
// CHECK-LABEL: func @rounded
// CHECK: npu.pointwise {{.*}}bias = array<f32: 3.500000e+00>
func.func @rounded(%x: !t {npu.range = #range, npu.measures = #seen}) -> !one {
  %w = npu.constant dense<[[[[127.0, 0.3125]]]]> : !t
  %0 = npu.conv %x, %w : (!t, !t) -> !one
  %1 = npu.pointwise %0 {bias = array<f32: 1.0>} : !one
  return %1 : !one
}

// CHECK-LABEL: func @exact
// CHECK: npu.pointwise {{.*}}bias = array<f32: 1.000000e+00>
func.func @exact(%x: !t {npu.range = #range, npu.measures = #seen}) -> !one {
  %w = npu.constant dense<[[[[127.0, 5.0]]]]> : !t
  %0 = npu.conv %x, %w : (!t, !t) -> !one
  %1 = npu.pointwise %0 {bias = array<f32: 1.0>} : !one
  return %1 : !one
}
