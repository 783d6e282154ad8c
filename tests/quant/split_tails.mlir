// RUN: dx-opt %s --npu-split-tails | FileCheck %s

!t = tensor<1x2xf32>
#range = #npu.range<[-500.0], [500.0]>
#far = {low = dense<0.0> : tensor<2xf32>, high = dense<[500.0, 0.1]> : tensor<2xf32>,
        sensitivity = dense<[1.0e-6, 1.0]> : tensor<2xf32>, exposure = dense<[1.0e-6, 1.0]> : tensor<2xf32>}
#alike = {low = dense<0.0> : tensor<2xf32>, high = dense<500.0> : tensor<2xf32>,
          sensitivity = dense<1.0> : tensor<2xf32>, exposure = dense<1.0> : tensor<2xf32>}

// CHECK-LABEL: func @the_small_channel_counts
// CHECK-NEXT: %[[X:.*]] = npu.pointwise %arg0 apply <"max(x, -{{.*}})"> {npu.bits = 16
// CHECK-NEXT: npu.pointwise %[[X]] apply {{.*}} plus %[[X]] {{.*}}add_after
func.func @the_small_channel_counts(%x: !t {npu.range = #range}) -> !t {
  %0 = npu.pointwise %x apply <"mul(x, sigmoid(x))"> {npu.range = #range, npu.measures = #far} : !t
  return %0 : !t
}

// CHECK-LABEL: func @rounding_is_coarser_than_the_table
// CHECK-NEXT: npu.pointwise
// CHECK-NEXT: return
func.func @rounding_is_coarser_than_the_table(%x: !t {npu.range = #range}) -> !t {
  %0 = npu.pointwise %x apply <"mul(x, sigmoid(x))"> {npu.range = #range, npu.measures = #alike} : !t
  return %0 : !t
}
